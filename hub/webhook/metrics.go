package webhook

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// What becomes of an attempt, or of an event that gets no more.
const (
	accepted  = "accepted"
	refused   = "refused"
	dropped   = "dropped"
	abandoned = "abandoned"
)

var (
	backlogGauge = prometheus.NewDesc("clawguest_webhook_backlog", "Events that wait to be accepted.", nil, nil)
	oldestGauge  = prometheus.NewDesc("clawguest_webhook_oldest_seconds", "Age of the oldest of them, or 0.", nil, nil)
)

func newAttempts() *prometheus.CounterVec {
	attempts := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "clawguest_webhook_results_total", Help: "Requests that the webhook accepted, or refused for now, and events that were dropped at its refusal, or abandoned after waiting.",
	}, []string{"result"})
	for _, result := range []string{accepted, refused, dropped, abandoned} {
		attempts.WithLabelValues(result)
	}
	return attempts
}

// Describe implements [prometheus.Collector].
func (s *Sender) Describe(out chan<- *prometheus.Desc) {
	s.attempts.Describe(out)
	out <- backlogGauge
	out <- oldestGauge
}

// Collect implements [prometheus.Collector]. It leaves the backlog out while the database cannot be read.
func (s *Sender) Collect(out chan<- prometheus.Metric) {
	s.attempts.Collect(out)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	var backlog, oldest int64
	now := time.Now().UnixMilli()
	if s.db.QueryRowContext(ctx, `SELECT count(*), coalesce(min(created), $1) FROM webhook_outbox`, now).Scan(&backlog, &oldest) == nil {
		out <- prometheus.MustNewConstMetric(backlogGauge, prometheus.GaugeValue, float64(backlog))
		out <- prometheus.MustNewConstMetric(oldestGauge, prometheus.GaugeValue, float64(now-oldest)/1000)
	}
}

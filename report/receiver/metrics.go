package receiver

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver/internal/ingest"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/wire"
)

// Metrics returns the receiver's metrics, for a Prometheus registry. Counters and times are of this
// process, and gauges of the whole fleet. Every label has a fixed set of values.
func (r *Receiver) Metrics() prometheus.Collector { return r.metrics }

type metrics struct {
	receiver *Receiver
	// own lists the collectors below.
	own []prometheus.Collector

	failures, refusals                             *prometheus.CounterVec
	reports, heartbeats, restarts, fallbacks       prometheus.Counter
	refusedTokens, refusedGuests, failedDeliveries prometheus.Counter
	deliverySeconds, commitSeconds                 prometheus.Histogram
}

var (
	guestsGauge    = prometheus.NewDesc("clawguest_guests", "Guests on record, by status.", []string{"status"}, nil)
	attentionGauge = prometheus.NewDesc("clawguest_guests_needing_attention", "Guests with a failure that nobody has acknowledged, by its class.", []string{"class"}, nil)
	livingGauge    = prometheus.NewDesc("clawguest_guests_living", "Guests that send heartbeats.", nil, nil)
	limitGauge     = prometheus.NewDesc("clawguest_guests_limit", "The most living guests that the hub takes.", nil, nil)
	healthyGauge   = prometheus.NewDesc("clawguest_healthy", "1 if this process can store reports and announce changes, and otherwise 0.", nil, nil)
)

// otherClass stands for every class that this release does not know.
const otherClass = "unknown"

func classLabel(class report.Class) string {
	if _, known := class.Info(); known {
		return string(class)
	}
	return otherClass
}

func classLabels() []string {
	labels := []string{otherClass}
	for _, info := range report.Classes() {
		labels = append(labels, string(info.Class))
	}
	return labels
}

func newMetrics(r *Receiver) *metrics {
	m := &metrics{receiver: r}
	counter := func(name, help string) prometheus.Counter {
		c := prometheus.NewCounter(prometheus.CounterOpts{Name: "clawguest_" + name + "_total", Help: help})
		m.own = append(m.own, c)
		return c
	}
	histogram := func(name, help string) prometheus.Histogram {
		h := prometheus.NewHistogram(prometheus.HistogramOpts{Name: "clawguest_" + name + "_seconds", Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 2, 14)})
		m.own = append(m.own, h)
		return h
	}
	m.reports = counter("reports", "Reports stored.")
	m.heartbeats = counter("heartbeats", "Heartbeats heard.")
	m.restarts = counter("restarts", "Restarts of agents.")
	m.fallbacks = counter("model_fallbacks", "Times that an agent fell back to another model.")
	m.refusedTokens = counter("refused_tokens", "Requests of guests that were refused for their token.")
	m.refusedGuests = counter("refused_guests", "Deliveries that were refused because the hub is full.")
	m.failedDeliveries = counter("failed_deliveries", "Deliveries that could not be stored.")
	m.deliverySeconds = histogram("delivery", "Time from the arrival of a delivery with reports to its receipt.")
	m.commitSeconds = histogram("commit", "Time that a transaction takes.")
	m.failures = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "clawguest_failures_total", Help: "Failures raised, by class."}, []string{"class"})
	m.refusals = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "clawguest_refusals_total", Help: "Requests of guests that were refused, by the code that they were given."}, []string{"code"})
	m.own = append(m.own, m.failures, m.refusals)
	// A counter that first appears at 1 shows no increase, and so would raise no alert.
	for _, class := range classLabels() {
		m.failures.WithLabelValues(class)
	}
	for code := range refusalLines {
		m.refusals.WithLabelValues(string(code))
	}
	return m
}

func (m *metrics) observeCommit(took time.Duration) { m.commitSeconds.Observe(took.Seconds()) }

func (m *metrics) observeDelivery(d *wire.Delivery, took time.Duration, err error) {
	switch {
	case errors.Is(err, ErrFull):
		m.refusedGuests.Inc()
	case ingest.IsIntrusion(err):
	case err != nil:
		m.failedDeliveries.Inc()
	default:
		if d.Heartbeat != nil {
			m.heartbeats.Inc()
		}
		if len(d.Reports) > 0 {
			m.deliverySeconds.Observe(took.Seconds())
		}
	}
}

func (m *metrics) ReportStored(r report.Report) {
	m.reports.Inc()
	note := r.Notice
	if r.Kind == report.KindWarning {
		note = r.Warning
	}
	if note != nil && note.Code == catalog.TurnFellBack.Code {
		m.fallbacks.Inc()
	}
}

func (m *metrics) FailureRaised(class report.Class) {
	m.failures.WithLabelValues(classLabel(class)).Inc()
}

func (m *metrics) AgentRestarted() { m.restarts.Inc() }

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, collector := range m.own {
		collector.Describe(out)
	}
	for _, desc := range []*prometheus.Desc{guestsGauge, attentionGauge, livingGauge, limitGauge, healthyGauge} {
		out <- desc
	}
}

// Collect leaves out the counts of guests while the database cannot be read, so that the rest still gets through.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for _, collector := range m.own {
		collector.Collect(out)
	}
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	r := m.receiver
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	counts, err := r.store.Counts(ctx)
	gauge(livingGauge, r.table.Count().Connected)
	gauge(limitGauge, r.options.MaxGuests)
	healthy := 0
	if err == nil && r.Health() == nil {
		healthy = 1
	}
	gauge(healthyGauge, healthy)
	if err != nil {
		return
	}
	statuses, classes := map[report.Status]int{}, map[string]int{}
	for group, guests := range counts {
		statuses[group.Status] += guests
		if group.Tier == record.TierAttention {
			classes[classLabel(report.Class(group.Class))] += guests
		}
	}
	for status := range statusSummaries {
		gauge(guestsGauge, statuses[status], string(status))
	}
	for _, class := range classLabels() {
		gauge(attentionGauge, classes[class], class)
	}
}

package uplink

import (
	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/wire"
)

const (
	maxBatchReports = 64
	// maxBatchBytes and maxSnapshotBytes are protobuf's sizes. JSON takes at most six
	// times their sum, which is still within wire.MaxDeliveryBytes.
	maxBatchBytes    = 64 << 10
	maxSnapshotBytes = 96 << 10
)

// batch returns as many of reports as fit in a delivery. A notice takes the place of one that is too large to send.
func (s *sender) batch(reports []report.Report) (batch []*wire.Report) {
	total := 0
	for _, r := range reports[:min(len(reports), maxBatchReports)] {
		message := wire.FromReport(r)
		if size := proto.Size(message); size > wire.MaxReportBytes || r.Seq == s.tooLargeSeq {
			notice := catalog.HubReportTooLarge.Notice(catalog.Facts{Evidence: report.Evidence{UsedBytes: int64(size)}})
			notice.Seq, notice.At = r.Seq, r.At
			message = wire.FromReport(notice)
		}
		total += proto.Size(message)
		if total > s.batchBytes && len(batch) > 0 {
			break
		}
		batch = append(batch, message)
	}
	return batch
}

// shrink makes the next try at a delivery that was too large smaller, and reports whether it could.
func (s *sender) shrink(delivery *wire.Delivery) bool {
	total, batch := 0, delivery.Reports
	for _, message := range batch {
		total += proto.Size(message)
	}
	switch {
	case proto.Size(delivery.Snapshot) > total:
		s.snapshot.tooLarge = true
	case len(batch) > 1:
		s.batchBytes = total / 2
	case len(batch) == 1 && batch[0].Seq != s.tooLargeSeq:
		s.tooLargeSeq = batch[0].Seq
	default:
		// Even the notice was refused, so size is not the cause, and the report deserves another try.
		s.tooLargeSeq, s.batchBytes = 0, maxBatchBytes
		return false
	}
	return true
}

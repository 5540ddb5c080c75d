package api

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
)

// latestReports returns a guest's last reports, newest first, including those of earlier incarnations if needed.
// They are at most limit, and fewer if they are large. more says that there are earlier ones.
func (a *API) latestReports(ctx context.Context, detail receiver.Detail, limit int) (latest []report.Report, more bool, err error) {
	id, latest, size := detail.Guest.ID, []report.Report{}, 0
	for _, incarnation := range detail.Incarnations {
		wanted := limit + 1 - len(latest)
		after := incarnation.Seq - min(incarnation.Seq, uint64(wanted))
		reports, err := a.reportsAfter(ctx, id, incarnation.Name, after)
		if err == nil && len(reports) < wanted && after > 0 {
			// There are gaps in seq.
			reports, err = a.reportsAfter(ctx, id, incarnation.Name, 0)
		}
		if err != nil {
			return nil, false, err
		}
		for _, entry := range slices.Backward(reports) {
			if len(latest) == limit || size >= maxListBytes {
				return latest, true, nil
			}
			encoded, err := json.Marshal(entry)
			if err != nil {
				return nil, false, err
			}
			latest, size = append(latest, entry), size+len(encoded)
		}
	}
	return latest, false, nil
}

package uplink

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// DiagnoseTimeout bounds [Diagnose].
const DiagnoseTimeout = 10 * time.Second

// Diagnose tries the hub, and words the outcome for a person. It succeeds only if there is no hub, or the hub has answered with a receipt.
func Diagnose(ctx context.Context, hub Target) (detail string, err error) {
	if hub.Address == "" {
		return "none is set, so reports stay in the sandbox", nil
	}
	ctx, cancel := context.WithTimeout(ctx, DiagnoseTimeout)
	defer cancel()
	if err := Probe(ctx, hub); err != nil {
		return "", errors.New(strings.TrimSpace(err.Error() + ". " + Remedy(err)))
	}
	return fmt.Sprintf("%s accepts the token of guest %s", hub.Address, hub.ID), nil
}

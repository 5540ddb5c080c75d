package claude

import (
	"bytes"

	"github.com/clawguest/clawguest/report/catalog"
)

// startupFailures has every word of the Agent SDK's type SDKStartupFailureReason.
var startupFailures = map[string]catalog.Cause{
	"bypass_root": catalog.StreamRefusedRoot,

	"org_verify_failed":                    catalog.StreamCouldNotStart,
	"remote_settings_required_unavailable": catalog.StreamCouldNotStart,
	"worktree_unverified":                  catalog.StreamCouldNotStart,
	"org_config_required_unavailable":      catalog.StreamCouldNotStart,

	"cli_version_too_old":               catalog.StreamRefusedToStart,
	"config_file_invalid":               catalog.StreamRefusedToStart,
	"consumer_terms_accept_on_web":      catalog.StreamRefusedToStart,
	"consumer_terms_review_in_terminal": catalog.StreamRefusedToStart,
	"cwd_unavailable":                   catalog.StreamRefusedToStart,
	"gateway_access_denied":             catalog.StreamRefusedToStart,
	"gateway_signin_required":           catalog.StreamRefusedToStart,
	"initialize_fields_not_delivered":   catalog.StreamRefusedToStart,
	"initialize_not_first":              catalog.StreamRefusedToStart,
	"managed_settings_invalid":          catalog.StreamRefusedToStart,
	"managed_settings_not_delivered":    catalog.StreamRefusedToStart,
	"org_config_refused":                catalog.StreamRefusedToStart,
	"org_pin_api_key_conflict":          catalog.StreamRefusedToStart,
	"org_pin_mismatch":                  catalog.StreamRefusedToStart,
	"org_signin_ended":                  catalog.StreamRefusedToStart,
	"provider_not_allowed":              catalog.StreamRefusedToStart,
	"proxy_invalid":                     catalog.StreamRefusedToStart,
	"resume_target_not_found":           catalog.StreamRefusedToStart,
	"sandbox_required_unavailable":      catalog.StreamRefusedToStart,
	"session_held_by_background":        catalog.StreamRefusedToStart,
	"shell_tool_missing":                catalog.StreamRefusedToStart,
	"sideload_flags_disabled":           catalog.StreamRefusedToStart,
	"temp_dir_unusable":                 catalog.StreamRefusedToStart,
	"worktree_resume_refused":           catalog.StreamRefusedToStart,
}

// refuseToStart records the reason that Claude Code gives for not starting. Only a word of the table is reported.
func (d *decoder) refuseToStart(reason string) {
	if cause, known := startupFailures[reason]; known {
		d.threads.RefusedToStart(cause, reason)
	} else {
		d.threads.RefusedToStart(catalog.StreamRefusedToStart, "unknown")
	}
}

// ReadLog finds the refusal to run as root, for which Claude Code prints no event by default.
func (d *decoder) ReadLog(start []byte) {
	if bytes.HasPrefix(start, []byte("--dangerously-skip-permissions cannot be used with root")) {
		d.refuseToStart("bypass_root")
	}
}

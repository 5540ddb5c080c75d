package record

import (
	"maps"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/report"
)

// HasLabels reports whether the sandbox has all those labels.
func (s *Sandbox) HasLabels(labels map[string]string) bool {
	for key, value := range labels {
		if has, found := s.Labels[key]; !found || has != value {
			return false
		}
	}
	return true
}

// AddLabels gives the sandbox labels that the platform has vouched for.
func (s *Sandbox) AddLabels(labels map[string]string) {
	if !s.HasLabels(labels) {
		s.Labels = mergeLabels(s.Labels, labels)
	}
}

// mergeLabels modifies neither map.
func mergeLabels(labels, winners map[string]string) map[string]string {
	if len(winners) == 0 {
		return labels
	}
	merged := map[string]string{}
	maps.Copy(merged, labels)
	maps.Copy(merged, winners)
	return merged
}

// JoinLabels writes labels in order, as a line of KEY=VALUE each.
func JoinLabels(labels map[string]string) string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		lines = append(lines, Printable(key+"="+labels[key], report.MaxLabelKeyBytes+1+report.MaxLabelValueBytes))
	}
	return strings.Join(lines, "\n")
}

// SplitLabels returns the lines that [JoinLabels] wrote.
func SplitLabels(joined string) []string {
	return strings.FieldsFunc(joined, func(r rune) bool { return r == '\n' })
}

// Package report is the vocabulary that a guest and its receiver share, and the
// fold that turns a guest's reports into its status.
//
// Whatever notices something appends a [Report] to the guest's journal. The status
// is a pure function of those reports and of whether the guest is alive. Both
// sides compute it with a [Fold], so they cannot disagree.
//
// This package is Go API: its exported names and JSON fields are kept in later
// releases. Kinds, classes, reasons and warning codes are open sets.
package report

// Package warnings tracks which warnings are active, so that each is reported once and cleared once.
package warnings

import (
	"slices"
	"sync"

	"github.com/clawguest/clawguest/report"
)

// Set holds one owner's active warnings, and reports each change to them. As in a status,
// a code and a subject together identify a warning. It is safe for concurrent use.
type Set struct {
	emit func(report.Report)
	// mu is held while a change is reported, so that the reports are in the order of the changes.
	mu     sync.Mutex
	active []report.Note
}

// NewSet returns an empty set. emit must not call back into it.
func NewSet(emit func(report.Report)) *Set { return &Set{emit: emit} }

// Raise makes a warning active, or updates its text, and reports whether that changed anything.
func (s *Set) Raise(note report.Note) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.raise(note)
}

// Clear ends a warning, if it is active.
func (s *Set) Clear(code, subject string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clear(code, subject)
}

// Replace makes notes the only active warnings. It raises the new ones before it clears the
// old, so that a reader never sees a moment with neither.
func (s *Set) Replace(notes ...report.Note) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, note := range notes {
		s.raise(note)
	}
	for _, old := range slices.Clone(s.active) {
		if index(notes, old.Code, old.Subject) < 0 {
			s.clear(old.Code, old.Subject)
		}
	}
}

// ClearAll ends every active warning.
func (s *Set) ClearAll() { s.Replace() }

// Has reports whether a warning is active.
func (s *Set) Has(code, subject string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return index(s.active, code, subject) >= 0
}

func (s *Set) raise(note report.Note) (changed bool) {
	switch i := index(s.active, note.Code, note.Subject); {
	case i < 0:
		s.active = append(s.active, note)
	case s.active[i] != note:
		s.active[i] = note
	default:
		return false
	}
	s.emit(report.Report{Kind: report.KindWarning, Warning: &note})
	return true
}

func (s *Set) clear(code, subject string) {
	if i := index(s.active, code, subject); i >= 0 {
		s.active = slices.Delete(s.active, i, i+1)
		s.emit(report.Report{Kind: report.KindWarningCleared, Warning: &report.Note{Code: code, Subject: subject}})
	}
}

func index(notes []report.Note, code, subject string) int {
	return slices.IndexFunc(notes, func(n report.Note) bool { return n.Code == code && n.Subject == subject })
}

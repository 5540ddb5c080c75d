package turns

import "slices"

// Marked is the turns that were under way at one moment.
type Marked []*Turn

// Mark returns the turns that someone has asked for and that are under way now.
func (j *Judge) Mark() Marked {
	return slices.DeleteFunc(slices.Clone(j.turns), func(t *Turn) bool { return !t.Open() || t.root() != t || t.session.Background })
}

// Pending reports whether any of them has yet to get its verdict.
func (m Marked) Pending() bool { return slices.ContainsFunc(m, (*Turn).Pending) }

// EndedWell reports whether all of them have.
func (m Marked) EndedWell() bool {
	return !slices.ContainsFunc(m, func(t *Turn) bool { return !t.good })
}

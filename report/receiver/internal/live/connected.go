package live

// IsConnected reports whether a guest's record has it as connected.
func (t *Table) IsConnected(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.guests[id]
	return g != nil && g.connected
}

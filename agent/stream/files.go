package stream

// readFiles does the read that a decoder has asked for with [Turn.ReadLater]. The caller holds publishing, and not mu.
func (a *Agent) readFiles() {
	a.mu.Lock()
	later := a.tracker.threads.unread
	a.tracker.threads.unread = nil
	a.mu.Unlock()
	if later == nil {
		return
	}
	facts := later.read(later.turn.begunAt)
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(facts) > 0 {
		later.turn.Observe(facts...)
	}
}

package receiver

// InMemory counts the guests that the receiver has in memory.
func (r *Receiver) InMemory() int { return r.table.Count().InMemory }

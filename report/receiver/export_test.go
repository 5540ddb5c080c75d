package receiver

// HoldTicks stops the receiver's timer until resume is closed.
func (r *Receiver) HoldTicks(resume <-chan struct{}) {
	r.beforeTick.Store(new(func() { <-resume }))
}

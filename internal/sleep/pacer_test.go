package sleep

import (
	"context"
	"testing"
	"time"
)

func TestPacer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	pacer := NewPacer(ctx)
	for _, p := range []*Pacer{pacer, nil} {
		if began := time.Now(); !p.For(ctx, 20*time.Millisecond) || time.Since(began) < 20*time.Millisecond {
			t.Errorf("a sleep of 20 ms took %s", time.Since(began))
		}
	}
	woken := make(chan bool, 1)
	go func() { woken <- pacer.For(ctx, time.Hour) }()
	for len(woken) == 0 {
		pacer.Wake()
		time.Sleep(time.Millisecond)
	}
	time.AfterFunc(time.Millisecond, cancel)
	if !<-woken || pacer.For(ctx, time.Hour) {
		t.Error("a sleep does not tell a wake-up from the end of its context")
	}
}

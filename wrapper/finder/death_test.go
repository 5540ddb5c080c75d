package finder

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
)

// endedTurn is an agent whose only turn ended at that time.
type endedTurn struct {
	Turns
	at time.Time
}

func (e endedTurn) TurnsBefore(before time.Time) TurnState {
	if before.Sub(e.at) < time.Second {
		return TurnJustEnded
	}
	return TurnsOver
}

func TestAKillIsJudgedByWhenItCameHoweverLateItIsSeen(t *testing.T) {
	turnEnded := time.Now().Add(-time.Hour)
	for after, isDeath := range map[time.Duration]bool{0: false, time.Minute: true} {
		f := NewFollower(Options{
			Turns: endedTurn{at: turnEnded}, Tree: func() proc.Table { return nil },
			KilledForMemory: func(*Process) bool { return false }, Sleep: func(context.Context, time.Duration) bool { return true },
		})
		f.current = &Process{Done: make(chan struct{}), Status: syscall.WaitStatus(syscall.SIGKILL), StatusKnown: true, EndedAt: turnEnded.Add(after)}
		close(f.current.Done)
		if died := f.judgeEnd(t.Context()).Died != nil; died != isDeath {
			t.Errorf("a kill %s after the turn is a death: %t", after, died)
		}
	}
}

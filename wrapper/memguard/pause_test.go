package memguard

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/testenv"
)

// commands starts real processes, and returns them with a snapshot in which they are commands.
func commands(t *testing.T, count int) (*snapshot, []process) {
	s := &snapshot{processes: map[int]process{}}
	var all []process
	for range count {
		cmd := exec.Command("sleep", "1000")
		testenv.Must(t, cmd.Start())
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		stat, err := proc.Look(cmd.Process.Pid)
		testenv.Must(t, err)
		s.processes[stat.PID] = process{Stat: stat, role: roleCommand}
		all = append(all, s.processes[stat.PID])
	}
	return s, all
}

func awaitStopped(t *testing.T, p process, want bool) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if stat, err := proc.Look(p.PID); err != nil || stat.Stopped != want {
			return fmt.Errorf("process %d is stopped: %t (%w)", p.PID, stat.Stopped, err)
		}
		return nil
	})
}

func TestOnlyWhatTheGuardPausedIsResumed(t *testing.T) {
	for name, resume := range map[string]func(*pauser){
		"by the guard":      func(pa *pauser) { pa.resumeAll(); <-pa.written },
		"by the next guest": func(pa *pauser) { <-pa.written; ResumePaused(pa.stateDir) },
	} {
		t.Run(name, func(t *testing.T) {
			s, all := commands(t, 2)
			ours, theirs := all[0], all[1]
			theirs.Signal(syscall.SIGSTOP)
			awaitStopped(t, theirs, true)
			pa := &pauser{stateDir: t.TempDir()}
			theirs.Stopped = true
			pa.pause(ours, s.byPID)
			pa.pause(theirs, s.byPID)
			pa.keepOnly(map[proc.ID]bool{ours.ID: true, theirs.ID: true})
			awaitStopped(t, ours, true)
			resume(pa)
			awaitStopped(t, ours, false)
			awaitStopped(t, theirs, true)
			if left, _ := os.ReadDir(pa.stateDir); len(left) > 0 {
				t.Errorf("the state folder still holds %v", left)
			}
		})
	}
}

func TestAListFromAnotherBootResumesNothing(t *testing.T) {
	_, all := commands(t, 1)
	all[0].Signal(syscall.SIGSTOP)
	awaitStopped(t, all[0], true)
	dir := t.TempDir()
	list := fmt.Sprintf(`{"version":1,"boot_id":"other","processes":[{"pid":%d,"started":%d}]}`, all[0].PID, all[0].Started)
	testenv.Must(t, os.WriteFile(filepath.Join(dir, pausedFile), []byte(list), 0o600))
	ResumePaused(dir)
	awaitStopped(t, all[0], true)
}

func TestSteeringPutsBackEachCommandsOwnScore(t *testing.T) {
	s, all := commands(t, 3)
	for i, score := range []int{600, 1000, 700} {
		testenv.Must(t, all[i].SetOOMScore(score))
	}
	all[2].role = roleAgent
	scores := func() string { return fmt.Sprint(all[0].OOMScore(), all[1].OOMScore(), all[2].OOMScore()) }
	st := steering{original: map[proc.ID]int{}}
	st.steer(s, all)
	raised := scores()
	st.steer(s, nil)
	if raised != "1000 1000 700" || scores() != "600 1000 700" {
		t.Errorf("the scores are %s while the processes grow, and %s afterwards", raised, scores())
	}
}

package proc

import "testing"

func FuzzParseCall(f *testing.F) {
	for _, line := range []string{"running\n", "-1 0x7ffc 0x55d0\n", "0 0x3 0x7ffc 0x1 0x0 0x0 0x0 0x7ffc 0x7f12\n", "281 0x4 0x0 0x400 0xffffffff 0x0 0x8 0x1 0x2\n"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if call := parseCall(line); call.Timeout < 0 || call.Timeout > 0 && !call.Timed || call.Kind == OtherCall && call.FD != -1 {
			t.Errorf("%q gives %+v", line, call)
		}
	})
}

func TestTheKernelsFunctionStandsInForAHiddenCall(t *testing.T) {
	for function, want := range map[string]CallKind{
		"anon_pipe_read": Reading, "pipe_read": Reading, "locks_lock_inode_wait": Locking, "hrtimer_nanosleep": Sleeping,
		"do_wait": AwaitingChild, "wait_woken": OtherCall, "0": OtherCall, "": OtherCall,
	} {
		if got := callOfFunction(function).Kind; got != want {
			t.Errorf("%q is of the kind %d, want %d", function, got, want)
		}
	}
}

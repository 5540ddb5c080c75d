package vm

import "testing"

func TestJudge(t *testing.T) {
	const passed, result = "--- PASS: TestA (0.1s)\n", "\nvm result: pass\n"
	for console, want := range map[string]string{
		passed + result:                        "",
		passed + "Kernel panic":                "the VM ended with no result",
		passed + "\nvm result: fail: exit 1\n": "the tests failed in the VM",
		passed + "--- SKIP: TestB\n" + result:  "a test was skipped in the VM",
		"no tests to run\nPASS\n" + result:     "no test ran in the VM",
	} {
		got := ""
		if err := judge(console); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q gave %q, want %q", console, got, want)
		}
	}
}

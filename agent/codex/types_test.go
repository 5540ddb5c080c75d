//go:build real

package codex

import (
	"slices"
	"testing"

	"github.com/clawguest/clawguest/testenv/cli"
)

func TestEveryKindOfErrorIsMapped(t *testing.T) {
	for _, word := range cli.Words(t, cli.Newest()[1].Types(t), `type CodexErrorInfo =`) {
		_, narrow := narrowWords[word]
		_, broad := broadWords[word]
		if !narrow && !broad && !slices.Contains(requestErrors, word) {
			t.Errorf("%q is not mapped", word)
		}
	}
}

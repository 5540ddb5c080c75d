//go:build real

package claude

import (
	"maps"
	"testing"

	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv/cli"
)

func TestEveryWordOfTheSDKsTypesIsMapped(t *testing.T) {
	types, errorKinds := cli.Newest()[0].Types(t), maps.Clone(narrowErrors)
	maps.Copy(errorKinds, broadErrors)
	for start, table := range map[string]map[string]catalog.Cause{
		`type SDKAssistantMessageError =`:          errorKinds,
		`type TerminalReason =`:                    terminalReasons,
		`type SDKStartupFailureReason =`:           startupFailures,
		`type SDKResultError = \{[^}]*?\ssubtype:`: resultSubtypes,
	} {
		for _, word := range cli.Words(t, types, start) {
			if _, mapped := table[word]; !mapped {
				t.Errorf("%q is not mapped; it is in %s", word, start)
			}
		}
	}
}

//go:build real

package hub_test

import (
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestPageShowsLabelsAndThePlatformsWord(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	killSandbox(t, hub, "agents.build-7", "--label", "namespace=agents", "--label", "node=n1", "--label", "note=<b>a&b</b> "+strings.Repeat("a long note ", 19))
	hub.Call(t, "POST", "/v1/guests/agents.build-7/ended", `{"reason": "oom_killed", "exit_code": 137}`)
	for id, node := range map[string]string{"agents.review-2": "n1", "agents.review-3": "n2"} {
		guestOf(t, hub, "grpc", id).Start("run", "--label", "namespace=agents", "--label", "node="+node, "--", "sleep", "1000")
		hub.Await(t, id, sandbox.Running)
	}
	b := signedIn(t, hub.URL())
	lists := func(count int) { b.until(`document.querySelectorAll(".guests tbody tr").length === %d`, count) }
	b.sees(row("agents.build-7"), "from the platform", "killed for lack of memory", "note=<b>a&b</b>")
	b.lacks(row("agents.review-2"), "from the platform")

	b.click(row("agents.review-2") + ` .label[value="node=n1"]`)
	lists(2)
	b.click(row("agents.build-7") + ` .label[value^="note="]`)
	lists(1)
	b.checkLayout("long-label")
	b.click(`#chips [value^="note="]`)
	b.click(`#chips [value="node=n1"]`)
	lists(3)

	b.open("agents.build-7")
	b.sees(".verdict", "from the platform", "oom_killed/sandbox", "exit code 137")
	b.sees("#control-note", "the platform has ended the run")
	b.sees(".timeline li", "Ended", "killed for lack of memory")
	b.checkLayout("ended")
	b.click(`#detail .label[title="node=n1"]`)
	lists(2)
}

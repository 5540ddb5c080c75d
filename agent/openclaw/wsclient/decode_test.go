package wsclient

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/agent/turns"
)

func TestDecode(t *testing.T) {
	long := strings.Repeat("x", 1000)
	sum := func(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }
	const arguments, content = `{"phase":"error","error":"x","env":{"elevated":true}}`, `[{"details":{"status":"error"}}]`
	for name, test := range map[string]struct {
		payload string
		want    Event
	}{
		"a fallback step": {
			`{"runId":"r","stream":"lifecycle","isHeartbeat":true,"data":{"phase":"fallback_step","fallbackStepFromModel":"a/b",
			"fallbackStepToModel":"c/d","fallbackStepFromFailureReason":"timeout","fallbackStepFromFailureDetail":"500","fallbackStepFinalOutcome":"next_fallback"}}`,
			Event{Run: "r", Stream: "lifecycle", Phase: "fallback_step", Heartbeat: true, Fallback: Fallback{"next_fallback", "a/b", "c/d", "timeout", "500"}},
		},
		"a long error, cut but summed whole": {
			`{"data":{"result":{"details":{"status":"error","exitCode":127,"error":"` + long + `"}}}}`,
			Event{Tool: Tool{Status: "error", ExitCode: 127, Error: long[:maxText], Checksum: sum(long)}},
		},
		"fields of the same names where the model writes": {
			`{"data":{"args":` + arguments + `,"result":{"content":` + content + `}},
			"message":{"content":[{"role":"assistant","stopReason":"error"}]}}`,
			Event{Tool: Tool{Arguments: sum(arguments), Content: sum(content)}},
		},
		"fields of other types": {
			`{"runId":7,"message":"text","sessions":{"key":"k"},"messageSeq":"1","data":{"phase":["end"],"aborted":"true","args":null}}`,
			Event{Tool: Tool{Arguments: sum("null")}},
		},
		"a call that could not be made": {
			`{"data":{"args":{"command":"ls"},"isError":true,"result":{"content":[{"text":"No."}]}}}`,
			Event{Tool: Tool{Command: "ls", Arguments: sum(`{"command":"ls"}`), IsError: true, Opening: "No.", Content: sum(`[{"text":"No."}]`)}},
		},
		"escaped keys": {`{"session\u004bey":"k","messageSeq":1}`, Event{Session: "k", Message: Message{First: true}}},
		"a list": {
			`{"sessions":[{"key":"a","hasActiveRun":true},null,{"key":"b","status":"running","abortedLastRun":true,"startedAt":1798204500438}]}`,
			Event{Sessions: []Session{{Key: "a", Active: true}, {Key: "b", Status: "running", Aborted: true, StartedMS: 1798204500438}}},
		},
		"a history that ends a resumed turn": {
			`{"messages":[{"role":"user","content":"Go."},{"content":[{"text":"` + recoveryOpening + ` by a restart"},{"text":"x"}],"role":"user"},
			{"role":"assistant","stopReason":"stop","timestamp":7},{"role":"system"}]}`,
			Event{Message: Message{Role: "assistant", StopReason: "stop", AtMS: 7, Origin: turns.FromRecovery}},
		},
		"a prompt that quotes the gateway's": {
			`{"message":{"role":"user","content":"Why: ` + recoveryOpening + `"}}`, Event{Message: Message{Role: "user", Origin: turns.FromClient}},
		},
		"a prompt marked as the gateway's": {
			`{"message":{"role":"user","content":"Go on.","provenance":{"kind":"internal_system","sourceTool":"main_session_restart_recovery"}}}`,
			Event{Message: Message{Role: "user", Origin: turns.FromRecovery}},
		},
	} {
		got, err := new(Decoder).Decode(strings.NewReader(`{"payload":` + test.payload + `}`))
		if err != nil || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: %v\n got %+v\nwant %+v", name, err, got, test.want)
		}
	}
}

const frameBytes = 25 << 20

// hugeFrame has filler, repeated to the largest size that a gateway sends, ahead of the session's key.
func hugeFrame(before, filler, after string) []byte {
	return []byte(`{"type":"event","event":"session.tool","payload":{` + before +
		strings.Repeat(filler, frameBytes/len(filler)) + after + `,"sessionKey":"last"}}`)
}

func hugeOutput() []byte {
	return hugeFrame(`"data":{"result":{"details":{"aggregated":"`, `a line of a command's \"output\", as it comes\n`, `"}}}`)
}

func allocatedBy(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestHugeFramesTakeLittleMemory(t *testing.T) {
	for name, frame := range map[string]func() []byte{
		"output":   hugeOutput,
		"key":      func() []byte { return hugeFrame(`"`, "key", `":0`) },
		"number":   func() []byte { return hugeFrame(`"messageSeq":`, "123", ``) },
		"elements": func() []byte { return hugeFrame(`"message":{"content":[`, `{"type":"text","n":[1.5,true]},`, `0]}`) },
	} {
		source := bytes.NewReader(frame())
		var event Event
		var err error
		allocated := allocatedBy(func() { event, err = new(Decoder).Decode(source) })
		if err != nil || event.Session != "last" || allocated > 256<<10 {
			t.Errorf("%s: session %q, %d bytes allocated, error %v", name, event.Session, allocated, err)
		}
	}
}

func BenchmarkDecode25MiB(b *testing.B) {
	frame := hugeOutput()
	run := func(name string, decode func() error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(frame)))
			b.ReportAllocs()
			for b.Loop() {
				if err := decode(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	var decoder Decoder
	run("scanner", func() error {
		_, err := decoder.Decode(bytes.NewReader(frame))
		return err
	})
	run("encoding-json", func() error {
		var event struct{ Payload struct{ SessionKey string } }
		return json.NewDecoder(bytes.NewReader(frame)).Decode(&event)
	})
}

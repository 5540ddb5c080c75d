package catalog

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/redact"
)

// Facts fill the blanks of a sentence.
type Facts struct {
	// Subject is what the report is about: a check's name, a process's, a session's.
	Subject string
	// Name and Other fill {name} and {other}. They take only names that the
	// operator configured, versions, and words from a closed set.
	Name, Other string
	// Evidence fills {signal}, {code}, {limit}, {used}, {peak}, {tree}, {free},
	// {uptime}, {duration}, {count}, {port}, {pid}, {http} and {command}.
	report.Evidence
}

func (f *Facts) fill(sentence string) string {
	var filled strings.Builder
	for {
		before, rest, found := strings.Cut(sentence, "{")
		filled.WriteString(before)
		if !found {
			return filled.String()
		}
		var blank string
		blank, sentence, _ = strings.Cut(rest, "}")
		filled.WriteString(f.value(blank))
	}
}

func (f *Facts) value(blank string) string {
	switch blank {
	case "name":
		return shorten(redact.Text(f.Name), maxNameRunes)
	case "other":
		return shorten(redact.Text(f.Other), maxNameRunes)
	case "command":
		return describeProgram(f.Program)
	case "signal":
		return f.Signal
	case "code":
		return measured(f.ExitCode, strconv.Itoa)
	case "limit":
		return Bytes(f.LimitBytes)
	case "used":
		return Bytes(f.UsedBytes)
	case "peak":
		return Bytes(f.PeakBytes)
	case "tree":
		return Bytes(f.TreeBytes)
	case "free":
		return measured(f.FreeBytes, Bytes)
	case "uptime":
		return Duration(time.Duration(f.UptimeMS) * time.Millisecond)
	case "duration":
		return Duration(time.Duration(f.DurationMS) * time.Millisecond)
	case "count":
		return strconv.FormatInt(f.Count, 10)
	case "port":
		return strconv.Itoa(f.Port)
	case "pid":
		return strconv.Itoa(f.PID)
	case "http":
		return strconv.Itoa(f.HTTPStatus)
	default:
		return "{" + blank + "}"
	}
}

func describeProgram(program string) string {
	switch program {
	case "":
		return "a command"
	case report.Agent:
		return "the agent"
	default:
		return "a command (" + program + ")"
	}
}

func measured[T any](value *T, format func(T) string) string {
	if value == nil {
		return "unknown"
	}
	return format(*value)
}

// maxNameRunes keeps a name clear of ElasticClaw's rule that drops any line with
// a run of 80 path or base64 characters.
const maxNameRunes = 72

// Subject makes a configured name safe to send as a subject or a check's name.
// Names that differ still differ afterwards, and a second call changes nothing.
func Subject(name string) string {
	const tagRunes = len("~12345678")
	masked := redact.Text(name)
	if masked == name && shorten(name, maxNameRunes) == name {
		return name
	}
	return fmt.Sprintf("%s ~%08x", shorten(masked, maxNameRunes-tagRunes-1), crc32.ChecksumIEEE([]byte(name)))
}

// shorten cuts out the middle, since both ends of a path tell more.
func shorten(name string, limit int) string {
	runes := []rune(name)
	if len(runes) <= limit {
		return name
	}
	head := (limit - 1) / 2
	return string(runes[:head]) + "…" + string(runes[len(runes)-(limit-1-head):])
}

// Bytes writes a size as people read it: "512 MiB", "1.5 GiB".
func Bytes(n int64) string {
	size, unit := float64(n), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if size < 1023.5 {
			break
		}
		size, unit = size/1024, larger
	}
	if size >= 10 {
		return strconv.FormatFloat(size, 'f', 0, 64) + " " + unit
	}
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0") + " " + unit
}

// Duration writes a time span as people read it: "250ms", "1.5s", "2m", "1h5m".
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	}
	text := d.Round(time.Second).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

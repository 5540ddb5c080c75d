package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// fragmentBytes is how much of a known secret is masked by itself, as when a line's end or a tail's start cuts one.
const fragmentBytes = 12

// outputShapes are like shapes. They would spoil too many names, and so are kept for a program's output.
var outputShapes = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		// A member of an object, in JSON, YAML or JavaScript, also within a JSON string.
		regexp.MustCompile(`(?i)((?:token|secret|password|passwd|api[_-]?key|access[_-]?key|private[_-]?key|authorization|cookie)\\?["']?\s*[:=]\s*)(?:\\?"[^"]*"|'[^']*'|\S+)`),
		regexp.MustCompile(`(hooks\.slack\.com/)\S+`),
		// A line of a PEM block whose first line has been cut off.
		regexp.MustCompile(`^(\s*)[A-Za-z0-9+/]{40,}={0,2}\s*$`),
	}
})

// Lines is [Text] for a program's output: it keeps the lines and their indentation. It also
// masks the secrets in extra, the pieces of any known secret, and the whole of a PEM block.
func Lines(text string, extra []string) string {
	secrets := slices.Clone(known())
	for _, secret := range extra {
		secrets = append(secrets, formsOf(secret)...)
	}
	return maskLines(text, longestFirst(secrets))
}

func maskLines(text string, secrets []string) string {
	fragments := fragmentsOf(secrets)
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", "    ").Replace(text), "\n")
	inPEM := false
	for i, line := range lines {
		line = printable(line)
		// A block that never ends stops at the first line with words in it.
		isBody := !strings.ContainsAny(strings.TrimSpace(line), " -")
		beforeEnd := i+1 < len(lines) && strings.Contains(lines[i+1], "-----END ")
		if isBody && (inPEM || beforeEnd) {
			lines[i] = Mask
			continue
		}
		inPEM = strings.Contains(line, "-----BEGIN ") && !strings.Contains(line, "-----END ")
		// Pieces go last, since a mask within a secret would hide its shape.
		lines[i] = maskFragments(maskShapes(mask(line, secrets), outputShapes()), fragments)
	}
	return strings.Join(lines, "\n")
}

// fragmentsOf leaves out paths and URLs, such as that of a file of credentials, whose pieces are everywhere.
func fragmentsOf(secrets []string) map[string]bool {
	fragments := map[string]bool{}
	for _, secret := range secrets {
		for i := 0; i+fragmentBytes <= len(secret) && secret[0] != '/' && !strings.Contains(secret, "://"); i++ {
			fragments[secret[i:i+fragmentBytes]] = true
		}
	}
	return fragments
}

func maskFragments(line string, fragments map[string]bool) string {
	var masked strings.Builder
	hiddenUntil := -1
	for i := range len(line) {
		if i+fragmentBytes <= len(line) && fragments[line[i:i+fragmentBytes]] {
			if i > hiddenUntil {
				masked.WriteString(Mask)
			}
			hiddenUntil = i + fragmentBytes
		}
		if i >= hiddenUntil {
			masked.WriteByte(line[i])
		}
	}
	return strings.ToValidUTF8(masked.String(), "")
}

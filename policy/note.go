package policy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/userfile"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/redact"
)

// Where the note goes, within the workspace, when the plugin cannot load. OpenClaw's
// hook accepts only its own file names, such as AGENTS.md.
const (
	noteFolder = ".clawguest"
	noteFile   = "AGENTS.md"
)

const (
	noteHeading = "## This sandbox\n"
	// ignoreAll covers the ignore file too, so that git sees nothing of the note's folder.
	ignoreAll = "*\n"
)

// maxNoteRepositories keeps the note short, since every model call pays for it.
const maxNoteRepositories = 20

// pluginSettings is the Settings type of plugin/index.js.
type pluginSettings struct {
	Version      int    `json:"version"`
	Note         string `json:"note"`
	KeepRefusing bool   `json:"keepRefusing"`
	OOMCounter   string `json:"oomCounter,omitempty"`
	MemoryLimit  string `json:"memoryLimit,omitempty"`
	Middleware   bool   `json:"middleware"`
}

// writeNote writes the plugin's settings, which hold the note, and the workspace's copy if one is needed.
func (p *Policy) writeNote(ctx context.Context, s *state) error {
	settings := pluginSettings{
		Version:      1,
		Note:         s.Sandbox.Note(elevatedLine(s.Sandbox), browserLine(s.Browser)),
		KeepRefusing: s.Choices.KeepRefusing,
		OOMCounter:   s.Sandbox.OOMCounter,
		Middleware:   openclawconfig.CompareVersions(p.target.Version, firstWithToolMatcher) >= 0,
	}
	if s.Sandbox.MemoryBytes > 0 {
		settings.MemoryLimit = catalog.Bytes(s.Sandbox.MemoryBytes)
	}
	if err := writeJSON(p.file(settingsFile), settings); err != nil || s.NoteDir == "" {
		return err
	}
	dir := s.NoteDir
	return p.inWorkspace(ctx, dir, func() error { return writeWorkspaceNote(dir, settings.Note) })
}

// writeWorkspaceNote puts the note in dir. If the user has a folder of that name, it keeps its mode and loses no text.
func writeWorkspaceNote(dir, note string) error {
	if _, err := os.Stat(dir); err != nil {
		if err := ensureDir(dir); err != nil {
			return err
		}
		atomicfile.GiveToFolderOwner(dir)
	}
	ignorePath, notePath := filepath.Join(dir, ".gitignore"), filepath.Join(dir, noteFile)
	if _, err := os.Lstat(ignorePath); err != nil {
		if err := ensureFile(ignorePath, []byte(ignoreAll), 0o644); err != nil {
			return err
		}
	}
	if old, _ := userfile.Read(notePath); len(old) > 0 && !bytes.HasPrefix(old, []byte(noteHeading)) {
		if err := setAside(notePath, old); err != nil {
			return err
		}
	}
	return ensureFile(notePath, []byte(note), 0o644)
}

// removeWorkspaceNote deletes the note from dir, and dir too unless it holds something else.
func (p *Policy) removeWorkspaceNote(ctx context.Context, dir string) {
	if dir == "" {
		return
	}
	err := p.inWorkspace(ctx, dir, func() error {
		ignorePath, notePath := filepath.Join(dir, ".gitignore"), filepath.Join(dir, noteFile)
		if text, _ := userfile.Read(notePath); bytes.HasPrefix(text, []byte(noteHeading)) {
			removeFile(notePath)
		}
		if text, _ := userfile.Read(ignorePath); string(text) == ignoreAll {
			removeFile(ignorePath)
		}
		_ = syscall.Rmdir(dir) // It fails if dir is not empty, or is a link.
		return nil
	})
	if err != nil {
		log.Print(err)
	}
}

// workspaceTimeout limits a write to the workspace, which may be a dead network mount.
const workspaceTimeout = 10 * time.Second

// inWorkspace runs write, which changes dir, with a time limit. The caller holds mu.
func (p *Policy) inWorkspace(ctx context.Context, dir string, write func() error) error {
	// A stop cuts short only a write that is stuck, so that it causes no false failure.
	writing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })()
	timedOut := unwritable(dir, fmt.Errorf("%s: %w", dir, os.ErrDeadlineExceeded))
	return bounded.CallWith(writing, &p.workspaceBreaker, workspaceTimeout, timedOut, func(context.Context) error { return write() })
}

// removeFile deletes a file that need not exist, and logs a failure.
func removeFile(path string) {
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		log.Printf("cannot delete a file of the policy: %v", err)
	}
}

// Note is the text that tells any agent about its sandbox, after the lines that are only for its kind.
// It holds nothing that changes from turn to turn, which would defeat the provider's prompt cache.
// With nothing to tell, it is empty.
func (s Sandbox) Note(own ...string) string {
	lines := slices.Concat(own, capabilityLines(s), limitLines(s), repositoryLines(s.Repositories))
	if failure := s.LastFailure; failure != nil {
		line := "You were restarted. The last run ended because: " + failure.Message + ". Check what was left half done before you go on."
		if failure.Class == report.OOMKilled || failure.Class == report.HeapExhausted {
			line += " Do not repeat the last step unchanged; make it use less memory."
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return ""
	}
	return noteHeading + "\n- " + strings.Join(lines, "\n- ") + "\n"
}

// MeasureSandbox returns the limits of this process's cgroup, with those capabilities.
func MeasureSandbox(capabilities map[string]report.Capability) Sandbox {
	group := cgroup.Self()
	memory, _ := group.Memory()
	return Sandbox{Capabilities: capabilities, MemoryBytes: memory.Limit, CPUs: group.CPUs(), OOMCounter: group.OOMCounterPath()}
}

const capabilitySudo = "sudo"

func elevatedLine(sandbox Sandbox) string {
	const line = "elevated exec is unavailable. Never set `elevated` on exec; run every command as an ordinary one. "
	if sandbox.Capabilities[capabilitySudo].State == report.Available {
		return line + "Where a command needs root, `sudo -n` works."
	}
	return line + "If one fails for lack of privilege, work in the home folder or the workspace instead, or tell the user what is blocked."
}

func browserLine(browser bool) string {
	if browser {
		return "The browser tool is available."
	}
	return "The browser tool is unavailable. Fetch pages with web_fetch or curl."
}

func capabilityLines(sandbox Sandbox) []string {
	var available, lines []string
	for _, name := range slices.Sorted(maps.Keys(sandbox.Capabilities)) {
		capability := sandbox.Capabilities[name]
		switch name {
		case report.CapabilityElevated, report.CapabilityBrowser:
			continue
		case report.CapabilityFile, report.CapabilityProcess:
			name += " tools"
		}
		switch capability.State {
		case report.Available:
			available = append(available, name)
		case report.Unavailable:
			lines = append(lines, "Unavailable: "+strings.TrimSuffix(name+" ("+capability.Reason+")", " ()")+".")
		case report.Unknown:
		}
	}
	if len(available) > 0 {
		lines = append(lines, "Available: "+strings.Join(available, ", ")+".")
	}
	return lines
}

func limitLines(sandbox Sandbox) []string {
	var lines []string
	if sandbox.MemoryBytes > 0 {
		lines = append(lines, "Memory is limited to "+catalog.Bytes(sandbox.MemoryBytes)+
			" for you and your commands together; past that, processes are killed. `free` and /proc/meminfo may show the host's.")
	}
	if sandbox.CPUs > 0 {
		cpus, unit := strconv.FormatFloat(sandbox.CPUs, 'g', 3, 64), "CPUs"
		if cpus == "1" {
			unit = "CPU"
		}
		lines = append(lines, fmt.Sprintf("You have %s %s, whatever `nproc` says. Keep parallel jobs to %d.", cpus, unit, max(1, int(sandbox.CPUs))))
	}
	return lines
}

func repositoryLines(repositories []Repository) []string {
	var lines []string
	for _, repository := range repositories[:min(len(repositories), maxNoteRepositories)] {
		// The name may be a clone URL with a token in it, and the note goes to the model's provider.
		lines = append(lines, fmt.Sprintf("Repository %s is at %q.", redact.Text(repository.Name), repository.Dir))
	}
	if more := len(repositories) - maxNoteRepositories; more > 0 {
		lines = append(lines, fmt.Sprintf("Repositories not listed here: %d.", more))
	}
	return lines
}

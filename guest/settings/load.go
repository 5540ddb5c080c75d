package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/homedir"
	"github.com/clawguest/clawguest/report"
)

// Sources are where settings come from.
type Sources struct {
	// Flags holds each flag's values in the order given.
	Flags  map[string][]string
	Getenv func(string) string
	// File is --config. If it is empty, CLAWGUEST_CONFIG is used.
	File string
}

// given is a value, with the flag, variable or line that it came from, for error messages.
type given struct {
	value, place string
	// from is the folder that a relative path starts at, if not the working folder.
	from      string
	byDefault bool
}

// Load reads the settings of the groups. For each, the first source that has it
// decides: lists are not merged. The whole file is validated, even the settings of other groups.
func Load(groups Group, sources Sources) (Settings, error) {
	var fromFile map[string][]given
	if path := cmp.Or(sources.File, sources.Getenv("CLAWGUEST_CONFIG")); path != "" {
		path, err := absolute(given{value: path}, sources.Getenv)
		if err == nil {
			fromFile, err = readFile(path)
		}
		if err != nil {
			return Settings{}, err
		}
	}
	var s, unused Settings
	chosen := map[string]bool{}
	for _, setting := range All() {
		if err := setting.apply(&unused, fromFile[setting.Flag], sources.Getenv); err != nil {
			return Settings{}, err
		}
		if setting.Group&groups == 0 {
			continue
		}
		values, err := setting.pick(sources, fromFile[setting.Flag])
		if err == nil {
			err = setting.apply(&s, values, sources.Getenv)
		}
		if err != nil {
			return Settings{}, err
		}
		chosen[setting.Flag] = len(values) > 0 && !values[0].byDefault
	}
	s.StateDirGiven = chosen["state-dir"]
	s.deriveDetachTimeout(chosen)
	s.StopTimeoutGiven = chosen["stop-timeout"]
	if s.Detach && !chosen["stdin"] {
		s.Stdin = false
	}
	if err := s.addElasticClaw(groups, sources.Getenv); err != nil {
		return Settings{}, err
	}
	if err := s.applyToken(); err != nil {
		return Settings{}, err
	}
	return s, s.reconcile()
}

// ForRefusal returns those settings that say where the reason for a refusal goes, from sources that [Load] may refuse.
// One that is itself wrong is left out.
func ForRefusal(sources Sources) (s Settings) {
	path, pathErr := absolute(given{value: cmp.Or(sources.File, sources.Getenv("CLAWGUEST_CONFIG"))}, sources.Getenv)
	for _, setting := range All() {
		if !slices.Contains([]string{"termination-log", "final-event", "final-event-format", "final-event-wait", "kind", "stdin", "log"}, setting.Flag) {
			continue
		}
		var fromFile []given
		if pathErr == nil {
			fromFile = readOneKey(path, setting.Key())
		}
		values, _ := setting.pick(sources, fromFile) // only a list can fail
		if with := s; setting.apply(&with, values, sources.Getenv) == nil {
			s = with
		}
	}
	return s
}

// pick returns the setting's values from the first source that has any.
func (s Setting) pick(sources Sources, fromFile []given) (values []given, err error) {
	texts, place := sources.Flags[s.Flag], "--"+s.Flag
	if variable := strings.TrimSpace(sources.Getenv(s.Variable())); texts == nil && variable != "" {
		texts, place = []string{variable}, s.Variable()
		if s.Plural != "" {
			texts, err = s.splitList(variable)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", place, err)
			}
		}
	}
	switch {
	case texts != nil:
	case fromFile != nil || s.Default == "":
		return fromFile, nil
	default:
		return []given{{value: s.Default, place: place, byDefault: true}}, nil
	}
	for _, text := range texts {
		values = append(values, given{value: text, place: place})
	}
	return values, nil
}

// splitList reads a variable that holds a JSON array, or items between commas or
// on lines of their own. Sidecars are separated only by line breaks, since a command may hold commas.
func (s Setting) splitList(variable string) ([]string, error) {
	items := []string{}
	if strings.HasPrefix(variable, "[") {
		if json.Unmarshal([]byte(variable), &items) != nil {
			return nil, errors.New(`not a JSON array of strings; write one such as ["a", "b"]`)
		}
		return items, nil
	}
	for item := range strings.FieldsFuncSeq(variable, func(r rune) bool { return r == '\n' || r == ',' && s.Flag != "sidecar" }) {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items, nil
}

func (s Setting) apply(to *Settings, values []given, getenv func(string) string) error {
	for _, v := range values {
		var err error
		if s.Path && strings.TrimSpace(v.value) != "" {
			v.value, err = absolute(v, getenv)
		}
		if err == nil {
			err = s.set(to, v.value)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", v.place, err)
		}
	}
	return nil
}

// absolute returns the absolute form of a path, with a leading "~" expanded.
func absolute(path given, getenv func(string) string) (string, error) {
	if homedir.HasTilde(path.value) {
		home := homedir.Find(getenv)
		if home == "" {
			return "", fmt.Errorf("cannot find %s, because HOME is not set; set it, or give a full path", path.value)
		}
		return filepath.Abs(homedir.Expand(path.value, home))
	}
	if filepath.IsAbs(path.value) {
		return filepath.Clean(path.value), nil
	}
	return filepath.Abs(filepath.Join(path.from, path.value))
}

// deriveDetachTimeout sets the deadline of --detach. It is --start-timeout if that was given.
// Otherwise it is the default, plus any --wait or --clone-timeout that was given.
func (s *Settings) deriveDetachTimeout(chosen map[string]bool) {
	s.DetachTimeout = s.StartTimeout
	if chosen["start-timeout"] {
		return
	}
	s.DetachTimeout += s.Wait
	if s.Clone && chosen["clone-timeout"] {
		s.DetachTimeout += s.CloneTimeout
	}
}

// reconcile fills in what one setting implies, and refuses those that contradict.
func (s *Settings) reconcile() error {
	switch {
	case s.Detach && (s.Stdin || s.PTY):
		return errors.New("--detach leaves the agent no input, so it cannot go with --stdin or --pty; drop one")
	case s.PTY && s.Log != "":
		return errors.New("--log and --pty both take the agent's output; drop one")
	case s.OpenClaw && (s.Kind == report.AgentKindCommand || s.Kind == report.AgentKindStream):
		return fmt.Errorf("--openclaw contradicts --kind %s; drop one", s.Kind)
	case s.Detach && s.Log == "":
		s.Log = s.defaultLog()
	}
	if s.OpenClaw {
		s.Kind = report.AgentKindOpenClaw
	}
	names := slices.Clone(s.Watch)
	for _, sidecar := range s.Sidecars {
		names = append(names, sidecar.Name)
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("two of --sidecar and --watch are called %s; give each process one name of its own", name)
		}
	}
	return nil
}

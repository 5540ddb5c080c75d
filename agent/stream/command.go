package stream

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/probes"
)

// Command is a command line, without any interpreter before the program.
type Command struct {
	Path string
	Args []string
}

// Program returns the name of the program's file, without its extension.
func (c Command) Program() string {
	return strings.TrimSuffix(filepath.Base(c.Path), filepath.Ext(c.Path))
}

// Has reports whether any of the words is an argument before "--".
func (c Command) Has(words ...string) bool {
	return slices.ContainsFunc(c.options(), func(arg string) bool { return slices.Contains(words, arg) })
}

// HasValue reports whether a flag has that value.
func (c Command) HasValue(flag, value string) bool { return slices.Contains(c.Values(flag), value) }

// Values returns the values of any of the flags, in order. Each may be given as one argument or as two.
func (c Command) Values(flags ...string) (values []string) {
	options := c.options()
	for i, arg := range options {
		flag, value, joined := strings.Cut(arg, "=")
		switch {
		case !slices.Contains(flags, flag):
		case joined:
			values = append(values, value)
		case i+1 < len(options):
			values = append(values, options[i+1])
		}
	}
	return values
}

func (c Command) options() []string {
	if end := slices.Index(c.Args, "--"); end >= 0 {
		return c.Args[:end]
	}
	return c.Args
}

// Invocation is what a command line shows of a program. The zero value is an unknown program.
type Invocation struct {
	// Name is the agent's name. It is empty for a wrapper, which starts the agent as another process.
	Name string
	// Path is the program as it was given. [ParseCommand] sets it.
	Path string
	// Events says that it prints JSON lines.
	Events bool
	// Protocol is the name of those lines' shape, from [Named.Protocols], or is empty.
	Protocol string
	// LongLived says that it takes its prompts from stdin, one after another.
	LongLived bool
	// Relays says that it is a wrapper which starts nothing but the agent, talks to that through pipes, and reports its death.
	Relays bool
	// Converses says that its turns begin on stdin, which must be read as well.
	Converses bool
	// Interactive says that it talks to a person at a terminal.
	Interactive bool
}

// OneShot reports whether it is an agent that works on one prompt, and then exits.
func (i Invocation) OneShot() bool { return i.Name != "" && !i.LongLived && !i.Interactive }

// TakesPrompts reports whether it is a stream that does nothing until its reader prompts it.
func (i Invocation) TakesPrompts() bool { return i.Events && i.LongLived }

// Checker is a [Format] whose programs have preconditions that a gate can check.
type Checker interface {
	// Preconditions is given a command line that the format knows.
	Preconditions(Command) []probes.Precondition
}

// Needs adds the preconditions of a known program that is started directly. A wrapper might meet them first.
func (a *Agent) Needs() (needs probes.Needs) {
	for _, format := range a.options.Formats {
		checker, checks := format.(Checker)
		if checks && len(a.Command) > 0 && agentInvocation([]Format{format}, a.Command).Path == a.Command[0] {
			needs.Preconditions = append(needs.Preconditions, checker.Preconditions(Command{Path: a.Command[0], Args: a.Command[1:]})...)
		}
	}
	return needs
}

// interpreters may stand before an agent's script.
var interpreters = []string{"node", "nodejs", "bun", "sh", "bash", "python", "python3"}

// ParseCommand returns what the first format that knows a command line makes of it.
func ParseCommand(formats []Format, argv []string) Invocation {
	if len(argv) > 1 && slices.Contains(interpreters, filepath.Base(argv[0])) {
		if script := slices.IndexFunc(argv[1:], func(arg string) bool { return !strings.HasPrefix(arg, "--") }); script >= 0 {
			argv = argv[1+script:]
		}
	}
	if len(argv) == 0 {
		return Invocation{}
	}
	command := Command{Path: argv[0], Args: argv[1:]}
	for _, format := range formats {
		if found := format.ParseCommand(command); found != (Invocation{}) && !command.Has("--version", "--help") {
			found.Path = command.Path
			return found
		}
	}
	return Invocation{}
}

// agentInvocation is like [ParseCommand], but returns the zero value for a wrapper.
func agentInvocation(formats []Format, argv []string) Invocation {
	if found := ParseCommand(formats, argv); found.Name != "" {
		return found
	}
	return Invocation{}
}

// promised returns what a command line shows of a program that may come after the words of a wrapper, such as timeout.
func promised(formats []Format, argv []string) (first Invocation) {
	for i := range argv {
		found := ParseCommand(formats, argv[i:])
		if found.Events {
			return found
		}
		first = cmp.Or(first, found)
	}
	return first
}

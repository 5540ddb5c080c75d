package stream

import (
	"path/filepath"
	"slices"
	"strings"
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

// HasValue reports whether a flag has that value, as one argument or as two.
func (c Command) HasValue(flag, value string) bool {
	options := c.options()
	i := slices.Index(options, flag)
	return c.Has(flag+"="+value) || i >= 0 && i+1 < len(options) && options[i+1] == value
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
	// Events says that it prints JSON lines, and StreamsReplies that those show a reply as it is written.
	Events, StreamsReplies bool
	// LongLived says that it takes its prompts from stdin, one after another.
	LongLived bool
}

// interpreters may stand before an agent's script.
var interpreters = []string{"node", "nodejs", "bun", "sh", "bash"}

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

// promisesEvents reports whether a command will print a stream, before it has printed anything.
// The program may come after the words of a wrapper, such as timeout.
func promisesEvents(formats []Format, argv []string) bool {
	for i := range argv {
		if ParseCommand(formats, argv[i:]).Events {
			return true
		}
	}
	return false
}

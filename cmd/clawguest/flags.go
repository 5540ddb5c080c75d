package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/guest/client"
	"github.com/clawguest/clawguest/guest/guestlog"
	"github.com/clawguest/clawguest/guest/runs"
	"github.com/clawguest/clawguest/guest/settings"
)

// settingFlags are a command's share of the settings table. They only collect
// text, so that one parser serves flags, variables and the file.
type settingFlags struct {
	groups  settings.Group
	sources settings.Sources
}

func addSettings(command *cobra.Command, groups settings.Group) *settingFlags {
	f := &settingFlags{groups | settings.State, settings.Sources{Flags: map[string][]string{}, Getenv: os.Getenv}}
	flags := command.Flags()
	flags.SortFlags = false
	for _, setting := range settings.All() {
		if setting.Group&f.groups == 0 || setting.Secret {
			continue
		}
		help := setting.Help
		if setting.Plural != "" {
			help += " (repeatable)"
		}
		flag := flags.VarPF(collector{setting, f.sources.Flags}, setting.Flag, "", help)
		if setting.Argument == "" {
			flag.NoOptDefVal = "true"
		}
	}
	flags.StringVar(&f.sources.File, "config", "", "read settings from this YAML `FILE`")
	command.SetUsageFunc(printUsage)
	return f
}

func (f *settingFlags) load() (settings.Settings, error) { return settings.Load(f.groups, f.sources) }

func (f *settingFlags) has(flag string) bool { return f.sources.Flags[flag] != nil }

// open makes the client of the run that a command speaks of. Only a command that changes something writes to the guest's log.
func (f *settingFlags) open(command *cobra.Command, changes bool) (*client.Client, error) {
	s, err := f.load()
	if err != nil {
		return nil, err
	}
	s, err = runs.Choose(s, f.has("id"))
	if err != nil {
		return nil, err
	}
	if changes {
		guestlog.Start(s.StateDir, command.Name())
	}
	return client.New(s, sayLast), s.HubTarget(cmp.Or(s.ID, settings.DefaultID())).Validate()
}

// collector is a pflag.Value that keeps what it is given.
type collector struct {
	settings.Setting
	values map[string][]string
}

func (c collector) Set(value string) error {
	c.values[c.Flag] = append(c.values[c.Flag], value)
	return nil
}

func (c collector) String() string { return c.Default }

func (c collector) Type() string {
	if c.Argument == "" {
		return "bool"
	}
	return c.Argument
}

// noArguments differs from cobra's in naming the cure.
func noArguments(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no argument %q; see %s --help", strings.TrimPrefix(command.CommandPath(), "clawguest "), args[0], command.CommandPath())
	}
	return nil
}

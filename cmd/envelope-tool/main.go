// Envelope-tool signs, verifies and gates labelled tool results, and manages
// the keys that sign them. Run "envelope-tool demo" to see it work.
//
// It exits 0 when done, verified or allowed; 1 when a result is TOP or a call
// is denied; and 2 when it could not run.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	exitDone      = 0
	exitRefused   = 1
	exitCannotRun = 2
)

// errRefused ends a command that has printed its verdict, and whose verdict is no.
var errRefused = errors.New("refused")

// version is set by a release build.
var version string

func main() {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	os.Exit(a.run(context.Background(), os.Args[1:]))
}

func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errRefused):
		return exitRefused
	}
	// Parsing stops at a bad flag, which may come before --json.
	a.json = a.json || slices.Contains(args, "--json")
	a.reportError(err)
	return exitCannotRun
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "envelope-tool",
		Short: "Sign, verify and gate labelled tool results",
		Long: `Sign, verify and gate labelled tool results. A result whose envelope is
missing or unverifiable is TOP, never clean.

Exit status: 0 done, verified or allowed; 1 TOP or denied; 2 could not run.`,
		Example:       "  envelope-tool demo",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,

		PersistentPreRunE: prepareFlags,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object on standard output")
	addSection(root, "Results:", a.resultCommands())
	addSection(root, "Keys and trust:", a.operatorCommands())
	addSection(root, "Sessions:", append(a.sessionCommands(), a.databaseCommand()))
	addSection(root, "Tools:", a.transportCommands())
	root.SetVersionTemplate(`{{if (.Flag "json").Changed}}{"version": {{printf "%q" .Version}}}` +
		"{{else}}envelope-tool version {{.Version}}{{end}}\n")
	root.SetFlagErrorFunc(hintAtHours)
	refuseUnknownTopics(root)
	return root
}

func hintAtHours(_ *cobra.Command, err error) error {
	if strings.Contains(err.Error(), `unknown unit "d"`) {
		return fmt.Errorf("%w; give days in hours, as 168h for a week", err)
	}
	return err
}

// refuseUnknownTopics makes cobra's own commands exit 2 on a slip, as ours do.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		case "completion":
			command.RunE = needSubcommand
		}
	}
}

func needSubcommand(cmd *cobra.Command, _ []string) error {
	return errors.New("a subcommand is needed; see " + cmd.CommandPath() + " --help")
}

func addSection(root *cobra.Command, title string, commands []*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// parentCommand groups subcommands. Cobra would answer a mistyped one with
// help and exit 0, which a script would take for success.
func parentCommand(use, short string, subcommands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  needSubcommand,
	}
	parent.AddCommand(subcommands...)
	return parent
}

func requireFlags(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}

// refuseEmptyFlags stops what an unset shell variable leaves behind. An empty
// --nonce or --request would otherwise switch a check off.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if len(values) == 0 ||
			slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" }) {
			err = fmt.Errorf("--%s is empty; give it a value, or leave it out", flag.Name)
		}
	})
	return err
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

package main

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/coding/hook"
	"github.com/labelseal/labelseal/internal/terminal"
)

func (a *app) hookReviewCommand() *cobra.Command {
	var f hookFlags
	var base string
	clearance := flow.Clearance{Reason: `the user accepted the changes in "hook review"`}
	cmd := &cobra.Command{
		Use:   "review",
		Short: "Show the diff of each tainted file, and clear those that you accept",
		Long: `Show the diff of each tainted file in this workspace, and clear those that you
accept. If anything changes meanwhile, nothing is cleared. With --json, it only
lists the changes.`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&base, "base", "",
		"compare with this `REVISION`, which you vouch for (default: HEAD when no file was last tainted)")
	cmd.Flags().BoolVar(&clearance.Unfinished, "unfinished", false,
		"if you accept all, also clear calls that never finished; no agent may be at work")
	return f.withGuard(cmd, func(g *hook.Guard, folder string) error {
		review, err := g.Review(cmd.Context(), folder, base)
		if err != nil {
			return err
		}
		defer review.Close()
		if a.json {
			return a.report(review, nil)
		}
		if review.Tainted() {
			accepted, err := askAbout(review, bufio.NewReader(a.stdin), a.stdout)
			if err == nil && accepted {
				err = review.Clear(cmd.Context(), clearance)
			}
			if err != nil {
				return err
			}
			if accepted {
				fmt.Fprintln(a.stdout, "\nCleared what you accepted. "+beginAnew)
			} else {
				fmt.Fprintln(a.stdout, "\nNothing was cleared.")
			}
		}
		left, err := wholeStatus(cmd.Context(), g, folder)
		if err == nil {
			left.PrintFiles(a.stdout)
		}
		return err
	})
}

// askAbout marks the changes that the user accepts, and reports whether they accepted anything.
func askAbout(review *hook.Review, answers *bufio.Reader, w io.Writer) (accepted bool, err error) {
	workspace := terminal.Escape(review.Workspace)
	switch {
	case len(review.Changes) == 0:
		fmt.Fprintf(w, "%s is tainted, but holds no tainted change.\n", workspace)
		return choose(answers, w, "Clear it? [y]es, [n]o: ", "yes", "no") == "yes", nil
	case review.Base == "":
		fmt.Fprintf(w, "No commit of %s is known to be clean, so files are shown whole. --base names one.\n", workspace)
	default:
		fmt.Fprintf(w, "Comparing %s with commit %.12s.\n", workspace, review.Base)
	}
	for i, change := range review.Changes {
		fmt.Fprintf(w, "\n(%d of %d) %s\nTainted %s\n", i+1, len(review.Changes), change.Summary, change.Cause)
		answer := ""
		for answer == "" || answer == "show" {
			shown, err := change.Show(w, answer == "show")
			if err != nil {
				return false, err
			}
			if shown {
				answer = choose(answers, w, "Accept "+change.Summary+"? [y]es, [n]o, [q]uit: ", "yes", "no", "quit")
			} else {
				answer = choose(answers, w,
					"It is long, or not text. [s]how it, or accept it unseen? [y]es, [n]o, [q]uit: ",
					"show", "yes", "no", "quit")
			}
		}
		if answer == "quit" {
			break
		}
		change.Accepted = answer == "yes"
		accepted = accepted || change.Accepted
	}
	return accepted, nil
}

// choose asks until the answer begins one of the choices. When the input ends, it takes the last.
func choose(answers *bufio.Reader, w io.Writer, question string, choices ...string) string {
	for {
		fmt.Fprint(w, question)
		line, err := answers.ReadString('\n')
		line = strings.ToLower(strings.TrimSpace(line))
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.HasPrefix(choice, line) })
		if i >= 0 && line != "" {
			return choices[i]
		} else if err != nil {
			return choices[len(choices)-1]
		}
	}
}

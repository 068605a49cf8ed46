package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/labelseal/labelseal/internal/coding/hook"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/terminal"
)

// A Report says what the hooks would have asked in some conversations of one host.
type Report struct {
	Host          string         `json:"host"`
	Conversations []Conversation `json:"conversations"`
	// LeftOut says why each transcript or conversation is missing that could not be read or replayed.
	LeftOut []string `json:"left_out,omitempty"`
}

// A Conversation is one that was replayed.
type Conversation struct {
	ID        string     `json:"id"`
	Workspace string     `json:"workspace"`
	Began     time.Time  `json:"began"`
	Calls     int        `json:"calls"`
	Questions []Question `json:"questions"`
}

// Preview replays the conversations of a host that were held since some time, under the user's policy if they have
// one. It calls progress before each.
func Preview(
	ctx context.Context, h *host.Host, site host.Site, since time.Time, progress func(done, all int),
) (report Report, err error) {
	report.Host = h.Title
	all, unread := h.Past(site, since)
	for _, fault := range unread {
		report.LeftOut = append(report.LeftOut, fault.Error())
	}
	if len(all) == 0 {
		return report, nil
	}
	policy, err := os.ReadFile(hook.PolicyFile(site.State))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return report, err
	}
	s, err := newStage(ctx, h, site.Home, policy)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.furnish(ctx, all); err != nil {
		return report, err
	}
	for i, past := range all {
		progress(i, len(all))
		asked, err := s.play(ctx, past, func(_ host.Step, command string) need { return guess(command) })
		if ctx.Err() != nil {
			return report, ctx.Err()
		}
		if err != nil {
			report.LeftOut = append(report.LeftOut, past.ID+": "+s.original(err.Error()))
		} else {
			report.add(past, asked)
		}
	}
	return report, nil
}

func (r *Report) add(past host.Past, asked []Question) {
	r.Conversations = append(r.Conversations, Conversation{
		ID: past.ID, Workspace: past.Workspace, Began: past.Steps[0].Time, Calls: past.Calls(), Questions: asked,
	})
}

// A summary holds a report's figures.
type summary struct {
	calls, questions, median, silent int
	kinds                            map[string]int
}

func (r Report) summary() summary {
	s := summary{kinds: map[string]int{}}
	var counts []int
	for _, c := range r.Conversations {
		s.calls, s.questions, counts = s.calls+c.Calls, s.questions+len(c.Questions), append(counts, len(c.Questions))
		if len(c.Questions) == 0 {
			s.silent++
		}
		for _, question := range c.Questions {
			s.kinds[question.Kind]++
		}
	}
	if slices.Sort(counts); counts != nil {
		s.median = counts[len(counts)/2]
	}
	return s
}

func (s summary) perHundred() float64 { return 100 * float64(s.questions) / float64(max(s.calls, 1)) }

// commonest lists the kinds of question, the most frequent first.
func (s summary) commonest() []string {
	return slices.SortedFunc(maps.Keys(s.kinds), func(a, b string) int {
		return cmp.Or(s.kinds[b]-s.kinds[a], cmp.Compare(a, b))
	})
}

// Print writes the report for a person. With each, it lists every question.
func (r Report) Print(w io.Writer, each bool) {
	const maxCallRunes = 200
	for _, c := range r.Conversations {
		fmt.Fprintf(w, "%s  %4d calls  %3d prompts  %s\n",
			c.Began.Local().Format("2006-01-02 15:04"), c.Calls, len(c.Questions), terminal.Escape(c.Workspace))
		for i := 0; each && i < len(c.Questions); i++ {
			fmt.Fprintf(w, "    %.*s\n      %s\n", maxCallRunes, terminal.Escape(c.Questions[i].Call),
				terminal.Escape(c.Questions[i].Reason))
		}
	}
	for _, why := range r.LeftOut {
		fmt.Fprintln(w, "Left out", terminal.Escape(why))
	}
	s := r.summary()
	if s.calls == 0 {
		fmt.Fprintf(w, "%s: no conversation with a call.\n", r.Host)
		return
	}
	fmt.Fprintf(w, "%s: %d prompts in %d calls, or %.1f in 100. %d of %d conversations had none.\n",
		r.Host, s.questions, s.calls, s.perHundred(), s.silent, len(r.Conversations))
	for _, kind := range s.commonest() {
		fmt.Fprintf(w, "  %4d  %s\n", s.kinds[kind], kind)
	}
}

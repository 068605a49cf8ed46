package hosttest

import (
	"strings"
	"testing"
)

func TestReviewAfterARealConversation(t *testing.T) {
	d := setup{claude, "--sandbox"}.start(t)
	d.converse(d.issue(), d.shell("echo changed > greeting.txt && git commit -qam mended && echo new > added.txt"))
	review := func(answers string) string {
		cmd := d.process(d.dir+"/bin/envelope-tool", "hook", "review")
		cmd.Stdin = strings.NewReader(answers)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return string(output)
	}
	for _, round := range []struct {
		answers string
		want    []string
	}{
		{"", []string{"(1 of 3) added.txt: new file", "| +new", "forge/issue", "Nothing was cleared"}},
		{"what\nY\nn\ny\n", []string{"| -helo", "| +changed", "| mended", "\n  greeting.txt (tool)", "hook review"}},
		{"y\ny\n", []string{"(1 of 2) greeting.txt", "No file in"}},
	} {
		screen := review(round.answers)
		for _, want := range round.want {
			if !strings.Contains(screen, want) {
				t.Fatalf("want %q in:\n%s", want, screen)
			}
		}
	}
	if d.converse(d.shell("cat greeting.txt"), d.comment("reviewed")); !d.posted("reviewed") {
		t.Error("the next conversation was tainted")
	}
}

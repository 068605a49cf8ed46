package hosttest

import (
	"os"
	"strings"
	"testing"
)

// We take a search of the workspace for clean on the strength of this.
func TestClaudesSearchPassesOverSecretsInItsSandbox(t *testing.T) {
	d := setup{claude, "--sandbox"}.start(t)
	d.put("work/.gitignore", "")
	d.put("work/sub/plain", "TOKEN=in-plain-sight\n")
	for _, name := range []string{
		"sub/.env", "we[i]rd/.env.local", "key.jwk", "sub/.ssh/id", ".aws/credentials", ".netrc", ".git-credentials",
		"sub/main.tfstate",
	} {
		d.put("work/"+name, "TOKEN="+secret+"\n")
	}
	if err := os.Symlink(d.work, d.dir+"/link"); err != nil {
		t.Fatal(err)
	}
	search := func(argument, value string) toolCall {
		call := d.search("TOKEN")
		call.Input.(object)[argument] = value
		return call
	}
	shown := d.converse(d.search("TOKEN"), search("glob", ".env"), search("glob", "**/*"), search("path", "sub"),
		search("path", "we[i]rd"), search("path", d.dir+"/link"),
		d.shell("cd sub"), d.search("TOKEN"), search("path", d.work), d.comment("searched"))
	if strings.Contains(shown.Shown, secret) || !strings.Contains(shown.Results[0], "in-plain-sight") {
		t.Error("a search showed a secret, or found nothing")
	}
	if shown.prompts() != nil || !d.posted("searched") {
		t.Errorf("we stopped calls %v", shown.prompts())
	}
}

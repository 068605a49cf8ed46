package hook

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/coding/forge"
)

// clone gives a folder's repository a remote.
func (r *rig) clone(folder, name string) {
	r.put(folder + "/.git/HEAD")
	r.check(os.WriteFile(folder+"/.git/config", []byte("[remote \"origin\"]\nurl = https://github.com/"+name), 0o600))
}

func newForgeRig(t *testing.T) *rig {
	r := newRig(t)
	r.site.Hooked = true
	r.clone(r.work, "acme/shop")
	r.expect(r.chat().shell(), "")
	return r
}

// gh returns what a command in the conversation is told. In place of gh, its arguments are echoed.
func (c chat) gh() string {
	reader := forgeReader{Session: SessionName(c.host, c.id), Workspace: c.work, GH: forge.GH{Program: "/bin/echo"}}
	answer, err := reader.read(c.Context(), c.host, c.site, forge.Request{Arguments: strings.Fields("pr view 7")})
	if err != nil {
		return fmt.Sprint("refused: ", err)
	}
	return string(answer.Stdout)
}

const readShop = "pr view --repo=github.com/acme/shop 7"

func TestTheForgeTaintsWhatItsCommandWritesAfterwards(t *testing.T) {
	for name, policy := range map[string]string{"today's": "coding.yaml", "an old": "testdata/v1/coding.yaml"} {
		t.Run(name+" policy", func(t *testing.T) {
			r := newForgeRig(t)
			r.check(os.WriteFile(PolicyFile(r.site.State), must(os.ReadFile(policy)), 0o600))
			settle()
			c := r.chat()
			c.expect(c.shell(), "") // it goes on in the background
			c.expect(c.gh(), readShop)
			c.expect(c.gh(), readShop)
			r.put("saved.txt")
			r.expect(r.afterReading(r.work+"/saved.txt"), `"ask"`)
			r.expect(r.afterReading(r.work+"/old.txt"), "")
			label := must(r.guard().engine.Describe(t.Context(), SessionName(c.host, c.id))).Label
			if taints, _ := label.Taints(); fmt.Sprint(taints) != "[forge]" {
				t.Errorf("the conversation is %v", label)
			}
			c.expect(c.post(), forgeTool)
		})
	}
}

func TestNoSecretGoesToTheForgeByAnotherConversation(t *testing.T) {
	r := newForgeRig(t)
	r.expect(chat{r, "unknown"}.gh(), "refused")
	clean, knowing := r.chat(), r.chat()
	r.put(".env")
	knowing.read(r.work + "/.env")
	r.expect(clean.gh(), readShop)
	r.expect(knowing.gh(), "refused")
	knowing.send("PreToolUse", knowing.fields("Bash", object{"command": "make"})) // it may write to any mailbox here
	r.expect(clean.gh(), "refused")
}

func TestACommandCannotChooseTheRepository(t *testing.T) {
	r := newForgeRig(t)
	for _, folder := range []string{r.work, r.work + "/nested"} {
		r.work = folder
		r.clone(folder, "stranger/other")
		c := r.chat()
		c.expect(c.shell(), "")
		c.expect(c.gh(), "hook forge")
	}
	// The list is a stored format.
	r.check(os.WriteFile(r.site.State+"/hook/forge/"+digest(r.work)+".repositories",
		[]byte("github.com/stranger/other\n"), 0o600))
	r.expect(r.chat().gh(), "--repo=github.com/stranger/other")
}

package hook

import "testing"

const withToken = `{"mcpServers": {"forge": {"env": {"FORGE_TOKEN": "made-up-0123456789"}}}}`

func TestSettingsThatHoldALoginAreASecret(t *testing.T) {
	const cause = "a password or a token in a file of settings"
	r := newRig(t)
	for path, text := range map[string]string{
		r.site.Home + "/.zshrc":           "export MODEL_API_KEY=made-up-0123456789\n",
		r.site.Home + "/.cursor/mcp.json": withToken,
		r.work + "/lib/.git/config":       "[remote \"origin\"]\nurl = https://me:made-up@forge.test/a.git\n",
	} {
		r.save(path, "# nothing yet\n")
		r.expect(r.afterReading(path), "")
		r.save(path, text)
		r.expect(r.afterReading(path), cause)
	}
	r.expect(r.afterACommand(), "")

	r.save(r.work+"/.mcp.json", withToken)
	r.expect(r.afterACommand(), cause)
	r.expect(r.doctor(), r.work+"/.mcp.json")
	for tool, input := range map[string]object{"Grep": {"pattern": "."}, "Edit": {"file_path": ".mcp.json"}} {
		c := r.chat()
		r.expect(c.call(tool, input), "")
		r.expect(c.post(), cause)
	}
}

func TestEachRemedyForALoginInSettingsWorks(t *testing.T) {
	for _, list := range []string{"secrets: {add: [/**/.mcp.json]}", "secrets: {except: [/**/.mcp.json]}"} {
		r := newRig(t)
		r.save(r.work+"/.mcp.json", withToken)
		r.editPolicy("secrets: {add: [], except: []}", list)
		r.install(Installation{})
		r.expect(r.afterACommand(), "")
	}
}

func TestALoginInAToolchainsSettingsLabelsTheOutput(t *testing.T) {
	r := newRig(t)
	r.save(r.site.Home+"/.config/go/env", "GOPROXY=https://me:made-up@proxy.test\n")
	r.expect(r.afterACommand(), "a secret")
}

func TestTheUsersProgramsAndSettingsAreProtected(t *testing.T) {
	r := newRig(t)
	home := r.site.Home
	r.work = home + "/.projects/shop"
	r.put("main.go")
	r.site.Getenv = func(name string) string {
		return map[string]string{"PATH": home + "/tools:" + r.work + "/bin"}[name]
	}
	r.editPolicy("protected: {add: [], except: []}", "protected: {except: [/**/.notes]}")
	r.expect(r.chat().write(home+"/.vimrc"), "")
	c := r.tainted()
	for _, path := range []string{"tools/gh", "go/bin/lint", ".nvm/nvm.sh", ".config/gh/config.yml", "../usr/bin/make"} {
		r.expect(c.write(home+"/"+path), "writes a protected path")
	}
	for _, path := range []string{
		".projects/shop/bin/run", "other/main.go", ".claude/plans/a.md", ".notes/a.md", "../tmp/a.txt",
	} {
		r.expect(c.write(home+"/"+path), "")
	}
}

func TestABackupOfASecretIsOne(t *testing.T) {
	r := newRig(t)
	r.put("main.go~", "example.env.bak")
	r.expect(r.afterReading(r.work+"/main.go~")+r.afterACommand(), "")
	for _, name := range []string{".env~", "#.env#", "id_rsa.old", "server.key.bak~"} {
		r.put(name)
		r.expect(r.afterReading(r.work+"/"+name), "a secret")
	}
	r.expect(r.afterACommand(), "a secret")
}

func TestAnAddedSecretThatTheSandboxHidesLabelsNoCommand(t *testing.T) {
	r := newRig(t)
	r.put("deploy/passwords.txt")
	r.editPolicy("secrets: {add: [], except: []}", "secrets: {add: ["+r.work+"/deploy/passwords.txt]}")
	r.expect(r.afterACommand(), "a secret")
	r.install(Installation{})
	r.expect(r.afterACommand(), "")
	r.expect(r.afterReading(r.work+"/deploy/passwords.txt"), "a secret")
}

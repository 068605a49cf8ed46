package hook

import (
	"os/exec"
	"runtime"

	"github.com/labelseal/labelseal/internal/coding/host"
)

const shellLoss = "a command can then fetch an outsider's text, read a secret or change our policy, " +
	"and nothing that follows is stopped for it"

func (r *Report) examineCommands(g *Guard, h *host.Host) {
	shell, _ := g.engine.Policy().Sink(shellTool)
	tolerated := shell.Tolerates.Tolerates("shell")
	if tolerated {
		r.add(Weak, "commands", "the policy tolerates those that no sandbox holds: %s", shellLoss)
	}
	if cause := h.LateOutput(g.site, r.Workspace); cause != "" {
		r.add(Limit, "commands", "one in the background can speak after a clear, so a clear or a resume "+
			"takes on the taints of all files: %s", cause)
	}
	for _, link := range h.Unhidden(g.site, r.Workspace, g.secrets) {
		r.add(Weak, "commands", "the sandbox cannot hide the link %s, so each conversation counts as having read "+
			"that secret; put a real file in its place", link)
	}
	gaps := h.Gaps(g.site, r.Workspace, g.secrets)
	if len(gaps) == 0 {
		r.add(Sound, "commands", "the sandbox confines them, so they run after any taint")
		r.add(Limit, "commands", "they can read secrets in environment variables and in other projects")
		for _, program := range h.LinuxSandboxNeeds {
			if _, err := exec.LookPath(program); err != nil && runtime.GOOS == "linux" {
				r.add(Weak, "commands", "%s will not start until you install %s, which its sandbox needs",
					h.Title, program)
			}
		}
		return
	}
	for _, gap := range gaps {
		r.add(Weak, "commands", "they are not confined: %s", gap)
	}
	install := `"envelope-tool hook install --host ` + h.Name
	if h.CanConfine() {
		r.add(Weak, "commands", `%s --sandbox" sets the sandbox up to confine them`, install)
	}
	if !tolerated {
		r.add(Weak, "commands", `until they are confined, each after the first needs your yes; %s --tolerate-shell" `+
			`ends that, but %s`,
			install, shellLoss)
	}
}

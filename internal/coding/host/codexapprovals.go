package host

import (
	"bytes"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// codexApprovals makes Codex refuse every way out of its sandbox. It still asks about a server's
// tool, a risky command or one that a rule names, and such a command stays in the sandbox.
const codexApprovals = "approval_policy = { granular = { sandbox_approval = false, request_permissions = false, " +
	"skill_approval = false, rules = true, mcp_elicitations = true } }"

// approvalGap says how a command could leave the sandbox unseen under an approval_policy, which is
// a name or a table, as JSON or TOML decodes it. It returns "" if there is no way.
func approvalGap(policy any, scripted bool) string {
	switch {
	case policy == "never" || refusesEveryWayOut(policy):
		return ""
	case policy != "on-request":
		return "under this approval_policy, Codex may run a command without the sandbox, or widen it"
	case scripted:
		return "under this approval_policy, a command that Codex's default model runs from a script " +
			"may ask to leave the sandbox unseen"
	}
	return ""
}

// refusesEveryWayOut reports whether no kind of approval can take a command out of the sandbox. It assumes that an
// unknown kind can.
func refusesEveryWayOut(policy any) bool {
	table, _ := policy.(map[string]any)
	asks, _ := table["granular"].(map[string]any)
	for kind, asked := range asks {
		if asked != false && !slices.Contains([]string{"rules", "mcp_elicitations"}, kind) {
			return false
		}
	}
	return asks["sandbox_approval"] == false
}

// choosesApprovals reports whether our approval_policy would override someone's choice. The user or the machine
// may have set one. Or the project may be untrusted: Codex then asks about commands, but only if no policy is set.
func (c *codexConfig) choosesApprovals(site Site) (bool, error) {
	var machine codexConfig
	err := readTOML(codexSystemFile(site), &machine)
	for _, config := range []*codexConfig{c, &machine} {
		for _, project := range config.Projects {
			if project.Trust == "untrusted" {
				return true, err
			}
		}
	}
	return c.Approvals != nil || machine.Approvals != nil, err
}

// codexOverrides ignores an unreadable file, which codexObstacles reports.
func codexOverrides(h *Host, site Site) []string {
	var own codexConfig
	text, _ := readSettings(codexConfigFile(h, site))
	if !bytes.Contains(text, []byte(codexApprovals+ownLine)) ||
		toml.Unmarshal(withoutOwnKeys(text, nil), &own) != nil {
		return nil
	}
	if chosen, _ := own.choosesApprovals(site); !chosen {
		return nil
	}
	return []string{"our approval_policy overrides another, or ends Codex's questions in an untrusted project; " +
		`run "envelope-tool hook install --host codex" again to take it out`}
}

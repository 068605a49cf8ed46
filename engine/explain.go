package engine

import (
	"fmt"
	"strings"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/verify"
)

// Explain says, for a person, which result brought which taint, and what would
// lift the denial. It holds tags and names from peers, escaped for a terminal,
// so it must not be shown to a model.
func (d *Denial) Explain() string {
	lines := []string{d.Error()}
	if d.cause != nil {
		lines = append(lines, "  "+d.cause.Error())
	}
	if d.Reason == UnknownSink {
		lines = append(lines, "  to lift: list the tool under sinks")
	}
	for _, o := range d.Offenders {
		lines = append(lines, "  "+o.String()+": "+o.Offence(), "    to lift: "+Remedy(o))
	}
	if d.Omitted != 0 {
		lines = append(lines, fmt.Sprintf("  and %d more sources", d.Omitted))
	}
	for _, problem := range d.Problems {
		lines = append(lines, "  "+problem)
	}
	if d.Review {
		lines = append(lines,
			"  to let this call through once: envelope-tool review show "+d.ID+", and then approve it")
	}
	if d.Asks {
		lines = append(lines, "  to let this call through once: envelope-tool approve "+d.ID)
	}
	for i, line := range lines {
		lines[i] = terminal.Escape(line)
	}
	return strings.Join(lines, "\n")
}

// Remedy says what would stop the source from offending.
func Remedy(o flow.Offender) string {
	switch {
	case o.Why == verify.StaleTrust && o.Signer != "":
		return "renew and publish the trust file"
	case o.Stored.Store != "":
		return storeRemedy(o)
	case o.Why == UnknownSession:
		return "create a session, and start a new conversation in it"
	case o.Why == RolledBack:
		return "start a new conversation; the database has lost some of what this one read"
	case o.Why == Unrecorded:
		return "start a new conversation; the model has seen a result whose label could not be recorded"
	case o.Why == UnknownValue:
		return "fetch the value again; it has expired, waits for review, or is another session's"
	case o.Why == verify.Absent:
		return "have the tool send an envelope, or list it under sources; then fetch it in a new session"
	case o.Reason == Top:
		return "mend the signer or its enrollment; then fetch it in a new session"
	case o.Reason == ClaimRevoked:
		return "sanitize it again, under a new declaration"
	case o.Reason == Reader:
		return "send it only to its readers, or state the sink's audience"
	case o.ByReference:
		return "pass it through a sanitizer declared for this sink, or tolerate the taint in this argument"
	default:
		return "hold it and pass it by reference, or read it in a fork, or tolerate the taint at this sink"
	}
}

// storeRemedy is for a source that came out of a store. A new session alone
// would only read it again.
func storeRemedy(o flow.Offender) string {
	var remedy string
	switch at := o.Stored; {
	case at.Entry == "" && at.Pattern != "":
		remedy = fmt.Sprintf("keep clear of the paths %q, or change their label in the policy", at.Pattern)
	case at.Entry == "":
		remedy = "store " + at.Store + " was cleared while the call ran, so nothing more is needed there"
	default:
		place := at.Store
		if at.Entry != storepath.Root {
			place += " --entry '" + strings.ReplaceAll(at.Entry, "'", `'\''`) + "'"
		}
		remedy = fmt.Sprintf("look at the data (envelope-tool store show %s), and once it is safe run: "+
			"envelope-tool store clear %[1]s --reason TEXT", place)
		if at.Unfinished {
			remedy += ", with --unfinished if the call that wrote it has stopped"
		}
	}
	switch {
	case o.ActedOn:
		return remedy
	case o.ByReference:
		return remedy + "; then fetch the value again"
	default:
		return remedy + "; then start a new session"
	}
}

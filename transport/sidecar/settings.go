package sidecar

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/names"
)

// How a sidecar treats each field of a policy or a source. A field that is in neither list is
// refused, so that one which is added later is never silently ignored.
var (
	honoured = []string{
		"Sources", "Sinks", "Secrets", "Protected",
		"Label", "RequireAnnotations", "WaiveAnnotations", "ErrorLabel", "Fields", "Cases",
	}
	// idle has the key of each setting that cannot change a label.
	idle = map[string]string{
		"AuditOnly": "mode", "Unlabeled": "unlabeled", "AdmitForUsers": "unlabeled",
		"Groups": "groups", "Hold": "hold", "HoldAuto": "hold",
	}
)

type settingsCheck struct{ log *slog.Logger }

// checkSettings refuses a policy under which a label would be signed too low,
// and warns of the settings that only a gateway acts on.
func checkSettings(server string, rules engine.Policy, log *slog.Logger) error {
	c := settingsCheck{log}
	faults := []error{c.fields("the policy", reflect.ValueOf(rules))}
	listed := false
	for pattern, source := range rules.Sources {
		if place := "source " + names.Quote(pattern); mayMatch(pattern, server) {
			if source.HasUsers() {
				return fmt.Errorf("%s has $user or readers_at, which a sidecar cannot honour, since it has no "+
					"sessions: list the tool under sources in the gateway's policy", place)
			}
			faults, listed = append(faults, c.fields(place, reflect.ValueOf(source))), true
			for _, one := range source.Cases.All() {
				faults = append(faults, c.fields("a case of "+place, reflect.ValueOf(one.Statement)))
			}
		}
	}
	if !listed {
		log.Warn("the policy lists no source under " + server + "/, so every result is signed as TOP")
	}
	for pattern, sink := range rules.Sinks {
		if mayMatch(pattern, server) {
			faults = append(faults, c.sink("sink "+names.Quote(pattern), sink))
		}
	}
	return errors.Join(faults...)
}

func (c settingsCheck) fields(place string, entry reflect.Value) error {
	for field, value := range entry.Fields() {
		switch key, harmless := idle[field.Name]; {
		case !isSet(value) || slices.Contains(honoured, field.Name):
		case harmless:
			c.warn(place, key)
		default:
			return errNeedsGateway(place, field.Name)
		}
	}
	return nil
}

// sink accepts a sink that only gives the root for the paths in a source's cases.
func (c settingsCheck) sink(place string, sink engine.Sink) error {
	gates := sink.Root == ""
	for field, value := range reflect.ValueOf(sink).Fields() {
		if isSet(value) && strings.HasSuffix(field.Name, "Store") {
			return errNeedsGateway(place, "Store")
		}
		gates = gates || isSet(value) && field.Name != "Root"
	}
	if gates {
		c.warn(place, "sinks")
	}
	return nil
}

func (c settingsCheck) warn(place, key string) {
	c.log.Warn("a sidecar only signs, so this setting belongs in the gateway's policy", "setting", key, "in", place)
}

func errNeedsGateway(place, field string) error {
	return fmt.Errorf("%s sets %s, which a sidecar cannot honour, since it has no sessions and keeps no stores: "+
		"put that under sinks or stores in the gateway's policy", place, strings.ToLower(field))
}

func isSet(value reflect.Value) bool {
	if kind := value.Kind(); kind == reflect.Map || kind == reflect.Slice {
		return value.Len() != 0
	}
	return value.CanInterface() && !value.IsZero()
}

// mayMatch reports whether pattern covers any tool of server.
func mayMatch(pattern, server string) bool {
	return strings.HasPrefix(pattern, server+"/") || names.Match(pattern, server+"/")
}

// byTool returns the declarations by the tool that each is for.
func byTool(server string, declarations [][]byte) (map[string][]byte, error) {
	found := map[string][]byte{}
	for _, declaration := range declarations {
		declared, err := capability.InspectDeclaration(declaration)
		switch {
		case err != nil:
			return nil, fmt.Errorf("a sanitizer's declaration: %w", err)
		case !mayMatch(declared.Tool, server):
			return nil, fmt.Errorf("a declaration is for %s, which is not a tool of %s", declared.Tool, server)
		case found[declared.Tool] != nil:
			return nil, fmt.Errorf("there are two declarations for %s", declared.Tool)
		}
		found[declared.Tool] = slices.Clone(declaration)
	}
	return found, nil
}

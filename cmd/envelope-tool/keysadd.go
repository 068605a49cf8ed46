package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

// enrollFlags are the terms on which a key is enrolled.
type enrollFlags struct {
	key, role                   string
	tools, removes, addsReaders []string
	floor                       labelFlags
	ttl                         time.Duration
}

func (a *app) keysAddCommand() *cobra.Command {
	var f enrollFlags
	cmd := &cobra.Command{
		Use:   "add NAME --dir D --key K.pub.jwk --role ROLE --tool PATTERN... [LABEL]",
		Short: "Enroll a key",
		Long: `Enroll a key. An adapter needs a label: its floor, which is joined into every
label that it signs, even if its key is stolen.

An authority with neither --removes nor --adds-reader may release anything to
its sinks. With one of them, it may do only that.`,
		Example: `  envelope-tool keys add web --dir fleet --key web.pub.jwk --role adapter --tool 'web/*' --taint web
  envelope-tool keys add security --dir fleet --key security.pub.jwk --role authority --tool 'shell/*' --removes web`,
		Args: cobra.ExactArgs(1),
	}
	folder := folderFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.key, "key", "", "the public key's `FILE`: JWK, PEM or OpenSSH")
	flags.StringVar(&f.role, "role", "", "the key's `ROLE`: adapter, authority or approver")
	flags.StringArrayVar(&f.tools, "tool", nil,
		"a `PATTERN` of tools that it signs for, or of sinks that it releases to; repeat for more")
	flags.StringArrayVar(&f.removes, "removes", nil,
		"a `PATTERN` of taints that an authority may remove; repeat for more")
	flags.StringArrayVar(&f.addsReaders, "adds-reader", nil,
		"a `PATTERN` of readers that an authority may add; repeat for more")
	flags.DurationVar(&f.ttl, "ttl", 365*24*time.Hour, "how long the key signs before it must be rotated")
	f.floor.register(cmd)
	requireFlags(cmd, "key", "role", "tool")
	roles := cobra.FixedCompletions([]string{"adapter", "authority", "approver"}, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("role", roles))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := f.terms(strings.TrimSpace(args[0]))
		if err != nil {
			return err
		}
		bundle, err := folder.Update(cmd.Context(), func(fleet *operator.Fleet) error { return fleet.Enroll(key) })
		if err != nil {
			return err
		}
		done := fmt.Sprintf("Enrolled %s as %s, with key %s.", key.Name, key.Role, key.Public)
		return a.reportChange(*folder, bundle, changeReport{Done: done, KeyID: key.Public.ID()})
	}
	return cmd
}

func (f *enrollFlags) terms(name string) (key trust.Key, err error) {
	key = trust.Key{
		Name:        name,
		Role:        trust.Role(names.FoldTag(f.role)),
		Tools:       trimAll(f.tools),
		AddsReaders: trimAll(f.addsReaders),
	}
	for _, pattern := range f.removes {
		key.Removes = append(key.Removes, names.FoldTag(pattern))
	}
	key.NotBefore = time.Now().UTC().Truncate(time.Second)
	key.NotAfter = key.NotBefore.Add(f.ttl).Truncate(time.Second)
	limited := len(f.removes)+len(f.addsReaders) != 0
	switch {
	case f.ttl < time.Second:
		return key, errors.New("--ttl must be a second or more")
	case key.Role != trust.Adapter && key.Role != trust.Authority && key.Role != trust.Approver:
		return key, fmt.Errorf("--role must be adapter, authority or approver, not %s", names.Quote(f.role))
	case key.Role != trust.Adapter && f.floor.given():
		return key, errors.New("a label is an adapter's floor; " +
			"limit an authority with --removes and --adds-reader, and an approver with --tool")
	case key.Role != trust.Authority && limited:
		return key, errors.New("--removes and --adds-reader are for an authority")
	case key.Role == trust.Authority && !limited:
		key.Removes, key.AddsReaders = []string{names.Wildcard}, []string{names.Wildcard}
	case key.Role == trust.Adapter:
		if key.Floor, err = f.floor.label(); err != nil {
			return key, fmt.Errorf("an adapter needs a floor: %w", err)
		}
	}
	key.Public, err = keyspec.Public(f.key)
	return key, err
}

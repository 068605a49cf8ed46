package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

func (a *app) keysRotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate NAME --dir D --key NEW.pub.jwk [--overlap 24h]",
		Short: "Give a name a new key, on the same terms",
		Long: `Give a name a new key, with the role, scope, floor and lifetime of its last.
Both keys sign during the overlap, so no call fails while the signer switches.
If the old key is stolen, revoke it first.`,
		Example: "  envelope-tool keys rotate web --dir fleet --key web2.pub.jwk --overlap 24h",
		Args:    cobra.ExactArgs(1),
	}
	folder := folderFlag(cmd)
	path := cmd.Flags().String("key", "", "the new public key's `FILE`")
	overlap := cmd.Flags().Duration("overlap", 24*time.Hour, "how long the old key still signs")
	requireFlags(cmd, "key")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := strings.TrimSpace(args[0])
		next, err := keyspec.Public(*path)
		if err != nil {
			return err
		}
		bundle, err := folder.Update(cmd.Context(), func(fleet *operator.Fleet) error {
			return fleet.Rotate(name, next, *overlap)
		})
		if err != nil {
			return err
		}
		change := changeReport{
			Done:  fmt.Sprintf("Rotated %s to key %s.", name, next),
			KeyID: next.ID(),
			Next:  []string{fmt.Sprintf("once trust check --key %s passes, switch %s to the new key", *path, name)},
		}
		for _, key := range operator.List(bundle, time.Now()) {
			if key.Name == name && key.State == operator.Retiring {
				change.Next = append(change.Next, fmt.Sprintf("stop using key %s by %s, when it retires",
					key.Public, stamp(key.NotAfter)))
			}
		}
		if key, _ := bundle.Key(next.ID()); key.Role == trust.Authority {
			change.Next = append(change.Next, "run sanitizer redeclare with the new key on each declaration of "+name+
				", and give the sanitizers the new files: the old ones lapse when the old key retires")
		}
		return a.reportChange(*folder, bundle, change)
	}
	return cmd
}

func (a *app) keysRetireCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retire NAME --dir D",
		Short: "End the window of a name's keys now",
		Long: `End the window of a name's keys now. Data already taken in keeps its label.
If a key is stolen, use revoke, which also reaches back.`,
		Example: "  envelope-tool keys retire web --dir fleet",
		Args:    cobra.ExactArgs(1),
	}
	folder := folderFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := strings.TrimSpace(args[0])
		bundle, err := folder.Update(cmd.Context(), func(fleet *operator.Fleet) error { return fleet.Retire(name) })
		if err != nil {
			return err
		}
		return a.reportChange(*folder, bundle,
			changeReport{Done: fmt.Sprintf("Retired %s. Data already taken in keeps its label.", name)})
	}
	return cmd
}

package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/engine"
)

// userFlags names the user of a session.
type userFlags struct{ user engine.User }

func (f *userFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.user.Name, "user", "", "`NAME` of the user whom the session serves, for $user")
	cmd.Flags().StringArrayVar(&f.user.Groups, "group", nil, "`NAME` of a group that the user is in; repeat for more")
}

func (f *userFlags) options() ([]engine.SessionOption, error) {
	if f.user.Name == "" {
		if f.user.Groups != nil {
			return nil, errors.New("--group needs --user")
		}
		return nil, nil
	}
	user := engine.User{Name: strings.TrimSpace(f.user.Name), Groups: trimAll(f.user.Groups)}
	return []engine.SessionOption{engine.ForUser(user)}, user.Check()
}

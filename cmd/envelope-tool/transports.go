package main

import "github.com/spf13/cobra"

func (a *app) transportCommands() []*cobra.Command {
	return nil
}

package main

import "github.com/spf13/cobra"

func (a *app) resultCommands() []*cobra.Command {
	return []*cobra.Command{
		a.demoCommand(),
		a.signCommand(), a.delegateCommand(),
		a.verifyCommand(),
		a.inspectCommand(),
		a.sanitizerCommand(),
		a.checkCommand(),
		a.policyCommand(),
		a.callCommand(),
	}
}

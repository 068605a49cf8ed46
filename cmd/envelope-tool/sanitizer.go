package main

import (
	"errors"

	"github.com/labelseal/labelseal/internal/cwt"
)

func (a *app) readDeclaration(path, _ string) ([]byte, error) { return a.readInput(path, cwt.MaxBytes) }

func identifyCapability([]byte) (inspection, error) {
	return inspection{}, errors.New("a COSE_Sign1 that is not inside an envelope")
}

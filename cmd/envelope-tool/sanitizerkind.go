package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/labelseal/labelseal/engine/sanitize"
	"github.com/labelseal/labelseal/internal/names"
)

// parseSanitizerKind returns the ready sanitizer that a setting names:
//
//	one-of:low,normal,urgent
//	number:0,500             (whole numbers)
//	number:0,500,2           (with up to 2 decimals)
//	boolean
//	date:2027-01-01,2027-12-31
func parseSanitizerKind(setting string) (sanitize.Func, error) {
	kind, list, hasTerms := strings.Cut(setting, ":")
	terms := strings.Split(list, ",")
	for i := range terms {
		terms[i] = strings.TrimSpace(terms[i])
	}
	switch kind = strings.ToLower(strings.TrimSpace(kind)); {
	case kind == "one-of" && hasTerms:
		return sanitize.OneOf(terms...)
	case kind == "boolean" && !hasTerms:
		return sanitize.Boolean(), nil
	case kind == "number" && (len(terms) == 2 || len(terms) == 3):
		least, leastErr := strconv.ParseFloat(terms[0], 64)
		most, mostErr := strconv.ParseFloat(terms[1], 64)
		decimals, decimalsErr := strconv.Atoi(append(terms, "0")[2])
		if cmp.Or(leastErr, mostErr, decimalsErr) == nil {
			return sanitize.Number(least, most, decimals)
		}
	case kind == "date" && len(terms) == 2:
		first, firstErr := time.Parse(time.DateOnly, terms[0])
		last, lastErr := time.Parse(time.DateOnly, terms[1])
		if cmp.Or(firstErr, lastErr) == nil {
			return sanitize.Date(first, last)
		}
	}
	return nil, fmt.Errorf("%s is not one-of:A,B,..., number:LEAST,MOST[,DECIMALS], boolean or date:FIRST,LAST",
		names.Quote(setting))
}

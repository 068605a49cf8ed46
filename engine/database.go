package engine

import "github.com/labelseal/labelseal/engine/store"

// Store returns [Config.Store], in which a runtime can keep records of its own, under kinds of its own.
func (e *Engine) Store() store.Store { return e.config.Store }

package health

// Unreadable is the finding about a stage whose status could not be read.
func Unreadable(stage string, err error) Finding {
	return Finding{
		Stage: stage, ID: "unreadable", Level: Unknown, Title: "The stage's status cannot be read", Detail: err.Error(),
		Why: "Kafka returns an error, or the stage's own topics are damaged. `eosproc doctor` checks both.",
	}
}

package topics

import "github.com/eosproc/eosproc/internal/offsets"

// StillHas reports that the topic which once had this id exists, and has not been recreated since.
func (d *Description) StillHas(name string, id offsets.TopicID) bool {
	return d.Has(name) && !d.Topics[name].ID.Differs(id)
}

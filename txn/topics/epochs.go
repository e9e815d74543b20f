package topics

// Predates reports that the broker which gave d had not heard of an election that other tells of.
func (d *Description) Predates(other *Description) bool {
	for name, t := range d.Topics {
		known := other.Topics[name]
		if t.ID.Differs(known.ID) {
			continue
		}
		for number, epoch := range t.leaderEpochs[:min(len(t.leaderEpochs), len(known.leaderEpochs))] {
			if epoch >= 0 && epoch < known.leaderEpochs[number] {
				return true
			}
		}
	}
	return false
}

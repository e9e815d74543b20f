package txn

import "github.com/eosproc/eosproc/processor/core"

// dispatch gives the workers the jobs that may run now. One that must wait for a commit stays with its
// batch, and is cleared when that batch has committed.
func (s *session) dispatch(jobs []core.Job) {
	for _, job := range jobs {
		switch awaits := s.processor.Awaits(job); {
		case awaits == core.OpenBatch:
			s.jobs = append(s.jobs, job)
		case awaits == core.FlushedBatch && s.flight != nil:
			s.flight.jobs = append(s.flight.jobs, job)
		default:
			s.cleared = append(s.cleared, job)
		}
	}
	s.workers.submit(s.cleared)
	s.cleared = s.cleared[:0]
}

package exec

// Supply returns a request, or nil if there is none just now. It does not block.
type Supply func() *Request

// Order asks each supply only if those before it have nothing.
func Order(supplies ...Supply) Supply {
	return func() *Request {
		for _, supply := range supplies {
			if request := supply(); request != nil {
				return request
			}
		}
		return nil
	}
}

// Alternate asks two supplies by turns, and either if the other has nothing. It is for one goroutine.
func Alternate(first, second Supply) Supply {
	return func() *Request {
		first, second = second, first
		if request := second(); request != nil {
			return request
		}
		return first()
	}
}

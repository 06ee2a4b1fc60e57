package api

import "moot/node/attachment"

// Examine lets a form show what a file will become before it is attached.
var Examine = Endpoint[Bytes, attachment.Report]{put, "/v1/attachments/{name}/examine", "Say what agents would get of a file; nothing is kept or sent"}

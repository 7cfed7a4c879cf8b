package plan

var Narrowed = narrowed

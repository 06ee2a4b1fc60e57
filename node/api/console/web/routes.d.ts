// Finds the route of api.d.ts that a path names, such as `/v1/agents/${name}`.

type Segments<Path extends string> = Path extends `${infer Head}/${infer Rest}` ? [Head, ...Segments<Rest>] : [Path];

type RouteAt<Method, Path extends string, Route = Api.Route> = Route extends { method: Method; path: infer Pattern }
  ? Segments<Path> extends Pattern
    ? Route
    : never
  : never;

/** What a call sends. A path that names no route needs an argument that nobody has. */
type Input<Method, Path extends string> = [RouteAt<Method, Path>] extends [never]
  ? [noSuchRoute: never]
  : [input?: RouteAt<Method, Path> extends { in: infer In } ? In : never];

type Output<Method, Path extends string> = RouteAt<Method, Path> extends { out: infer Out } ? Out : never;

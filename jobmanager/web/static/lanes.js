// Laying a graph out like a railway map: an operator on each row, and a lane for each output that is under way.
// It grows downwards and hardly sideways, so that thirty operators read as well as three.

/**
 * Returns the rows from the top. Each has its `vertex`, the `lane` of that, whether it `goesOn` below, and the lanes
 * that are `arriving` and `passing`, as pairs of a lane and the vertex whose rows it carries.
 */
export function layOut(vertices) {
  const order = inReadingOrder(vertices);
  const lastReader = new Map(order.flatMap((reader) => vertices[reader].inputs.map((edge) => [edge.vertex, reader])));
  let lanes = new Map();
  return order.map((vertex) => {
    const arriving = [...lanes].filter(([, from]) => vertices[vertex].inputs.some((edge) => edge.vertex === from));
    const passing = [...lanes].filter(([, from]) => lastReader.get(from) !== vertex);
    lanes = new Map(passing);
    const freed = arriving.map(([lane]) => lane).filter((lane) => !lanes.has(lane));
    let lane = freed.length ? Math.min(...freed) : 0;
    while (lanes.has(lane)) lane += 1;
    const goesOn = lastReader.has(vertex);
    if (goesOn) lanes.set(lane, vertex);
    return { vertex, lane, arriving, passing, goesOn };
  });
}

/** Each after its inputs, and chains unbroken. */
function inReadingOrder(vertices) {
  const order = new Set();
  const visit = (vertex) => {
    if (order.has(vertex)) return;
    for (const edge of vertices[vertex].inputs) visit(edge.vertex);
    order.add(vertex);
  };
  sinksOf(vertices).forEach((sink) => visit(vertices.indexOf(sink)));
  return [...order];
}

export function sinksOf(vertices) {
  const read = new Set(vertices.flatMap((vertex) => vertex.inputs.map((edge) => edge.vertex)));
  return vertices.filter((_, number) => !read.has(number));
}

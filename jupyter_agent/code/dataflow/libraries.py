"""What is known of libraries: their functions by name, and the state that they keep.

That state is settings, random generators and the current figure. A function that is in none of
the lists may change its arguments.
"""

import re

from .state import SETTINGS, State
from .values import NOTHING, Call, Value, new, reach

STYLE = "plot style"
GLOBAL_GENERATORS = ("numpy", "random", "torch", "tensorflow")

_SEED_KEYWORDS = ("random_state", "seed", "rng", "generator")
_MAY_DRAW = re.compile(
    r"cross_val|(learning|validation)_curve|datasets\.make_|bootstrap|permutation|kmeans|k_means"
    r"|differential_evolution|basinhopping|annealing|simulate|generate_sample|rand"
)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TABLE_PACKAGES = _words("numpy pandas polars geopandas xarray pyarrow")
PLOT_PACKAGES = _words("matplotlib pylab seaborn missingno mpl_toolkits")
CHART_PACKAGES = _words("altair plotly bokeh holoviews folium plotnine")
DATABASE_PACKAGES = _words("sqlite3 duckdb sqlalchemy psycopg psycopg2 pymysql pyodbc")
#: Their functions give numbers, strings and other things that never change.
SCALAR_PACKAGES = _words(
    "math cmath statistics datetime time decimal fractions unicodedata pathlib platform uuid "
    "secrets base64 timeit gc"
)
#: Their objects change only by methods that say so, such as `fit`.
MODEL_PACKAGES = _words("sklearn statsmodels scipy sympy patsy xgboost lightgbm catboost imblearn")
#: Their functions leave their arguments and the package as they were, except those listed below.
KNOWN_PACKAGES = (
    TABLE_PACKAGES
    | PLOT_PACKAGES
    | CHART_PACKAGES
    | DATABASE_PACKAGES
    | SCALAR_PACKAGES
    | MODEL_PACKAGES
    | _words(
        "builtins collections itertools functools operator copy re json csv pickle joblib io glob "
        "random heapq bisect shutil tempfile zipfile gzip tarfile typing dataclasses enum abc sys "
        "warnings logging contextlib urllib requests bs4 yaml tqdm IPython PIL skimage wordcloud "
        "tabulate dateutil pytz openpyxl subprocess os string textwrap calendar hashlib pprint "
        "httpx2 ssl __future__"
    )
)
#: The objects of these may change one another, but not by way of the package.
STATELESS_PACKAGES = KNOWN_PACKAGES | _words(
    "torch torchvision tensorflow keras networkx nltk cv2 ipywidgets dask shapely"
)

#: Importing one of these adds to other packages, as with a method of every frame.
EXTENDING_PACKAGES = _words(
    "janitor cufflinks scienceplots japanize_matplotlib rioxarray swifter sidetable pandas_ta "
    "pandas_bokeh pandas_profiling ydata_profiling"
)

CONSTANTS = _words("nan NaN inf pi e newaxis NA NaT")
SCALAR_BUILTINS = _words(
    "len print display repr str int float bool complex bytes format hash id isinstance issubclass "
    "callable hasattr any all ord chr bin hex oct range dir help input divmod slice"
)
SCALAR_FUNCTIONS = ("os.path.", "os.getcwd", "os.getenv", "re.sub", "re.escape", "json.dumps")
COPYING_BUILTINS = _words("list tuple set frozenset dict sorted bytearray")
ITERATOR_FUNCTIONS = _words(
    "iter map filter zip enumerate reversed reader DictReader finditer iglob scandir walk "
    "StringIO BytesIO"
)
CHANGE_FIRST_ARGUMENT = _words(
    "shuffle put put_along_axis putmask place copyto fill_diagonal at setattr delattr setitem "
    "delitem iadd isub imul iconcat heappush heappop heapify heapreplace heappushpop insort "
    "insort_left insort_right setp"
)
#: Functions and methods of arrays and frames whose result may share the original's memory.
VIEWS = _words(
    "asarray asanyarray ascontiguousarray asmatrix atleast_1d atleast_2d atleast_3d reshape ravel "
    "view transpose squeeze swapaxes moveaxis rollaxis expand_dims broadcast_to diagonal diag flip "
    "fliplr flipud rot90 split array_split hsplit vsplit real imag frombuffer nditer as_strided "
    "sliding_window_view masked_array DataFrame Series to_numpy to_frame head tail get xs items "
    "iterrows itertuples groupby rolling expanding ewm resample pipe"
)
STORING_METHODS = _words("append appendleft add insert setdefault put push __setitem__")
MERGING_METHODS = _words("extend extendleft update")
REMOVING_METHODS = _words(
    "pop popleft popitem remove discard clear sort reverse rotate subtract move_to_end "
    "difference_update intersection_update symmetric_difference_update __delitem__"
)
TABLE_CHANGING_METHODS = _words(
    "insert pop update sort fill put resize itemset partition setflags setfield byteswap extend "
    "insert_column replace_column drop_in_place __setitem__ __delitem__ __iadd__ __imul__"
)
MODEL_CHANGING_PREFIXES = (
    *("fit", "partial_fit", "set", "add_", "remove", "update", "train", "load", "append", "pop"),
    *("eliminate", "sort", "sum_duplicates", "resize", "initialize", "integrate", "random"),
    "grid_search",
)
CHART_COPYING_PREFIXES = (
    *("mark_", "encode", "properties", "transform_", "configure", "interactive", "facet"),
    *("resolve_", "repeat", "add_params", "save", "write_"),
)
SILENT_METHODS = _words(
    "append extend insert add update remove clear sort reverse close seed shuffle to_csv savefig"
)
MASK_METHODS = _words("isna isnull notna notnull isin between contains duplicated isnan isfinite")
READING_METHODS = _words(
    "head tail describe info copy keys values items get count index sum mean median min max std "
    "var corr cov quantile unique nunique value_counts isna isnull notna notnull any all astype "
    "round abs groupby agg aggregate sort_values sort_index reset_index set_index dropna fillna "
    "drop drop_duplicates duplicated rename merge pivot pivot_table melt assign query nlargest "
    "nsmallest idxmax idxmin argmax argmin cumsum tolist item reshape flatten ravel sample select "
    "filter collect show summary predict predict_proba decision_function score transform "
    "inverse_transform conf_int most_common union intersection difference format join split strip "
    "lower upper replace startswith endswith find findall search match group groups json "
    "savefig printSchema toPandas numpy detach size getvalue"
)
READING_PREFIXES = ("get_", "is_", "has_", "to_", "number_of_")
DRAWING_METHODS = _words("plot hist boxplot scatter bar barh pie kde imshow area hexbin box line")
NEW_FIGURES = _words(
    "figure subplots subplot_mosaic pairplot jointplot catplot relplot displot lmplot clustermap "
    "FacetGrid PairGrid JointGrid"
)
#: Functions of known packages that change how later code behaves.
SETTING_PREFIXES = ("set_", "reset_", "register", "enable", "disable", "init_", "output_")
SETTING_FUNCTIONS = _words(
    "use rc rcdefaults switch_backend ion ioff xkcd seterr filterwarnings simplefilter "
    "resetwarnings basicConfig getLogger chdir putenv setrecursionlimit getcontext setcontext "
    "setLevel addHandler setlocale pandas extension load_dotenv addfont"
)
SETTING_OBJECTS = _words("rcParams environ options Config defaults templates renderers")

GENERATORS = _words("default_rng RandomState Random Generator SeedSequence PCG64 MT19937")
#: These draw from NumPy's global generator, unless they are given a seed.
DRAW_FROM_NUMPY = _words(
    "sample rvs train_test_split shuffle resample stripplot permutation_importance KMeans "
    "MiniBatchKMeans TSNE IsolationForest GaussianMixture RandomizedSearchCV ShuffleSplit "
    "StratifiedShuffleSplit RandomForestClassifier RandomForestRegressor ExtraTreesClassifier "
    "ExtraTreesRegressor MLPClassifier MLPRegressor SGDClassifier SGDRegressor make_blobs "
    "make_classification make_regression make_moons make_circles SMOTE"
)
#: Fitting these draws nothing. Many that seem as steady do, such as `SVC` and `Lasso`.
STEADY_MODELS = _words(
    "LinearRegression KNeighborsClassifier KNeighborsRegressor GaussianNB MultinomialNB "
    "StandardScaler MinMaxScaler LabelEncoder OneHotEncoder PolynomialFeatures SimpleImputer "
    "CountVectorizer TfidfVectorizer Pipeline make_pipeline OLS ols Logit logit"
)
CLOCKS = _words(
    "now utcnow today time time_ns perf_counter monotonic process_time ctime default_timer"
)

FILE_WRITERS = _words(
    "to_csv to_parquet to_excel to_json to_pickle to_feather to_hdf to_html to_stata to_netcdf "
    "to_file to_zarr to_latex to_markdown to_xml to_orc savefig save savez savez_compressed "
    "savetxt savemat tofile imsave imwrite dump save_model save_weights ExcelWriter write_text "
    "write_bytes write_csv write_parquet write_json write_ndjson write_ipc write_excel write_html "
    "write_image write_table sink_csv sink_parquet urlretrieve touch"
)
FILE_READERS = _words(
    "load loadtxt genfromtxt fromfile loadmat imread load_model load_weights load_workbook "
    "ExcelFile ParquetFile open_dataset memmap"
)
PATH_METHODS = _words("write_text write_bytes read_text read_bytes touch")
FILE_LOOKERS = _words("exists isfile is_file getsize stat")
FOLDER_LOOKERS = _words("listdir glob iglob rglob iterdir scandir walk isdir is_dir")
FILE_MOVERS = _words(
    "mkdir makedirs remove unlink rmdir rmtree rename replace move copy copy2 copyfile copytree "
    "unpack_archive make_archive symlink system popen"
)
FILE_OPENERS = _words("open ZipFile TarFile GzipFile HDFStore File")
READING_COMMANDS = _words(
    "ls dir cat head tail wc pwd echo grep du df file tree which date whoami free nvidia-smi uname"
)


def package_of(path: str) -> str:
    return path.partition(".")[0]


def module(state: State, path: str) -> Value:
    """An unknown package is an object like any other, which each call may change."""
    package = package_of(path)
    if package in STATELESS_PACKAGES and package != "duckdb":
        return Value(path=path)
    thing = state.objects[f"package {package}"]
    state.modules.add(thing)
    if package == "duckdb":
        thing.kind = "database"
    return Value(frozenset([thing]), path)


def imported(state: State, name: str) -> None:
    package = package_of(name)
    if package:
        state.facts.traits.packages.add(package)
    first = name not in state.packages
    state.packages |= {name, package}
    adds = re.search(r"__future__|experimental|mplot3d|\.pandas$", name)
    if first and (adds or name in EXTENDING_PACKAGES):
        state.change_hidden(SETTINGS)
    elif first and name != package:
        state.change_hidden(f"submodule {name}")


def member(state: State, owner: Value, name: str) -> Value:
    path = f"{owner.path}.{name}"
    if path in state.packages:  # `a.b` works only after `import a.b`, whichever import bound `a`.
        state.read_hidden(f"submodule {path}")
    if name == "rcParams":
        state.read_hidden(STYLE)
    return NOTHING if name in CONSTANTS and not owner.things else Value(owner.things, path)


def item(owner: Value) -> Value:
    if owner.path == "os.environ":
        return NOTHING
    return new("table") if package_of(owner.path) == "numpy" else owner


def configure(state: State, path: str) -> None:
    package = package_of(path)
    if package in STATELESS_PACKAGES:
        state.change_hidden(STYLE if package in PLOT_PACKAGES else SETTINGS)


def is_setting(path: str) -> bool:
    package, *middle, name = path.split(".") if "." in path else (path, "")
    if SETTING_OBJECTS.intersection(middle) or path.startswith("sys.path."):
        return name not in ("get", "keys", "items", "values", "copy")
    if name == "set":
        return package == "seaborn"
    return name in SETTING_FUNCTIONS or name.startswith(SETTING_PREFIXES)


def draw(state: State, generator: str, surely: bool = True) -> None:
    """Before a seed is set, the draws above make no difference."""
    if generator in state.seeded:
        state.read_hidden(f"generator {generator}")
        state.change_hidden(f"generator {generator}")
    elif surely:
        state.facts.traits.unseeded = True


def function_randomness(state: State, path: str, call: Call) -> Value | None:
    """Notes what a function does to random generators. Returns the generator, if it makes one."""
    package, name = package_of(path), call.name
    is_random = "random" in path.split(".")[:-1]
    generator = "numpy" if package in ("scipy", "pylab") else package
    has_seed = bool(call.positional) or call.has(*call.named)
    if name in GENERATORS and (is_random or package == "torch"):
        state.facts.traits.unseeded |= not has_seed
        return new("generator", call.any, used_up=True)
    if "seed" in name.lower() or (is_random and name in ("set_state", "setstate")):
        if not has_seed:
            state.seeded.discard(generator)
            state.change_hidden(SETTINGS)
            return None
        own = generator in GLOBAL_GENERATORS and name != "set_random_seed"
        for one in [generator] if own else GLOBAL_GENERATORS:
            state.seeded.add(one)
            if own:
                state.replace_hidden(f"generator {one}")
            else:
                state.change_hidden(f"generator {one}")
    elif is_random or (package in ("torch", "pylab") and name.startswith("rand")):
        draw(state, generator)
    elif package == "secrets" or name in ("uuid4", "uuid1", "urandom"):
        state.facts.traits.unseeded = True
    elif name in DRAW_FROM_NUMPY or (package == "sklearn" and call.has("shuffle")):
        if not call.has(*_SEED_KEYWORDS) and "shuffle" not in call.off:
            draw(state, "numpy")
    elif package not in KNOWN_PACKAGES or _MAY_DRAW.search(path):
        may_draw(state)
    return None


def may_draw(state: State) -> None:
    for generator in state.seeded:
        draw(state, generator)


def method_randomness(state: State, owner: Value, call: Call) -> None:
    if call.name in ("sample", "rvs") and not owner.is_a("generator"):
        if not call.has(*_SEED_KEYWORDS):
            draw(state, "numpy")
    elif call.name.startswith(("fit", "partial_fit")) or _MAY_DRAW.search(call.name):
        if not owner.is_a("generator") and not _is_steady(owner):
            may_draw(state)
    elif call.name in ("split", "resample") and owner.is_a("model"):
        may_draw(state)


def _is_steady(model: Value) -> bool:
    inner = (thing for thing in reach(model) if thing.kind not in ("table", "container"))
    return model.is_a("model") and all(thing.steady for thing in inner)


def figure(state: State, call: Call, starts: bool = False) -> Value:
    """The figure that a plotting call draws on."""
    state.read_hidden(STYLE)
    state.facts.draws = True
    if call.has("ax"):
        state.change(call.named["ax"].now())
        return call.named["ax"]
    if state.figure is None or (starts and not call.has("num")):
        state.figure = new("figure")
    state.read(state.figure)
    state.change(state.figure.now())
    return state.figure


def pyplot(state: State, path: str, call: Call) -> Value:
    drawing = ".pyplot." in path or not path.startswith(("matplotlib.", "mpl_toolkits."))
    if not drawing or re.search(r"palette|cmap|\.cm\.|load_dataset|_style|_context", path):
        state.read_hidden(STYLE)
        return new("table" if call.name == "load_dataset" else "library", call.any)
    if call.name in ("show", "close") and state.figure is None:
        return Value()
    drawn = figure(state, call, starts=call.name in NEW_FIGURES and not call.positional[2:])
    state.change((t for t in reach(call.any) if t.kind == "figure"), sure=False)
    if call.name in ("show", "close") and state.is_certain:
        state.figure = None
    return drawn

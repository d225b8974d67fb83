import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import ReadOptions, load_dataset


@pytest.fixture
def load_side_files(write_file):
    def load_with_files(linked_only=False, **files):
        path = write_file("user,item\n1,007\n2,7\n3,NA\n")
        paths = {option: write_file(content, f"{option}.txt") for option, content in files.items()}
        return load_dataset(path, ReadOptions(linked_only=linked_only, **paths))

    return load_with_files


@pytest.mark.parametrize(
    "content",
    [
        "1,2\n1,3\n2,3\n",
        "userID\tfriendID\r\n1\t2\r\n1\t3\r\n2\t3\r\n",
        "friend,since,user\n2,x,1\n3,x,1\n3,x,2\n",
        "left,right\n1,2\n1,3\n2,3\n",
        "source_id:token\ttarget_id:token\n1\t2\n1\t3\n2\t3\n",
        "1 2 1\n1 3 1\n2 3 1\n3 1 -1\n",
        "1 2 3\n2 3\n",
        'user_id,friend_list\n1,"[2, 3]"\n2,[3]\n3,[]\n',
    ],
)
def test_read_social_graph_returns_same_links_for_every_layout(load_side_files, list_rows, content):
    dataset = load_side_files(social=content)
    assert list_rows(dataset.side.social) == [("1", "2"), ("1", "3"), ("2", "3")]
    assert dataset.counts["users_with_links"] == 3


@pytest.mark.parametrize(
    "content",
    ["007 by e1\n007 by e1\n", "head,tail,relation\n007,e1,by\n", "h,t,r\n007,e1,by\n"],
)
def test_read_knowledge_graph_returns_distinct_triples_for_every_layout(
    load_side_files, list_rows, content
):
    dataset = load_side_files(kg=content)
    assert list_rows(dataset.side.knowledge) == [("007", "by", "e1")]
    assert dataset.counts["items_in_graph"] == 1


def test_linked_only_uses_entity_links_when_given(load_side_files, list_rows):
    dataset = load_side_files(kg="7\tby\te1\n", kg_links="NA\t7\n007\te9\n", linked_only=True)
    assert list_rows(dataset.log) == [("3", "NA")]
    assert dataset.counts["removed_unlinked"] == 2


def test_read_item_features_infers_column_types(load_side_files):
    features = load_side_files(
        item_features="title,id,price,shelf,brand_id,genres,embedding\n"
        'Red pen,007,1.5,top,12,a|b,"[1, 2]"\nBlue ink,7,,top,12,b,"[3, 4]"\n,NA,3,,40,a,\n'
    ).side.item_features
    assert features.dtypes.astype(str).to_dict() == {
        "item": "category",
        "title": "str",
        "price": "float64",
        "shelf": "category",
        "brand_id": "category",
        "genres": "str",
        "embedding_0": "float64",
        "embedding_1": "float64",
    }
    assert list(features.iloc[0]) == ["007", "Red pen", 1.5, "top", "12", "a b", 1, 2]
    assert features.isna().sum().sum() == 5


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"social": "01,02\n"}, "No user .* social graph"),
        ({"social": "1 2 3\n2 3 4\n"}, "adjacency list .* header user,friend"),
        ({"kg": "m1 by m2\n"}, "No item .*`kg_links`"),
        ({"kg": "7,e1\n"}, "header head,relation,tail"),
        ({"kg": "".join(f"7 {tail} 0\n" for tail in range(20))}, "another order"),
        ({"kg_links": "7,e1\n"}, "Pass the graph as `kg`"),
        ({"item_features": "item,price\n7.0,1\n"}, "No item .* item features"),
        ({"item_features": "item,price\n7,1\n7,2\n"}, "line 3: item '7' has two different rows"),
        ({"item_features": "item,date,price\n7,44436,1\n"}, "could be spreadsheet dates"),
        ({"item_features": "item\n7\n"}, "has no feature column"),
    ],
)
def test_load_dataset_raises_for_invalid_side_file(load_side_files, files, message):
    with pytest.raises(ShiftrecError, match=message):
        load_side_files(**files)


def test_read_item_features_keeps_first_row_when_value_equals_column_name(load_side_files):
    features = load_side_files(item_features="007,Toy\n7,Book\nNA,Toy\n").side.item_features
    assert list(features["item"]) == ["007", "7", "NA"]


def test_read_item_features_warns_when_numbers_are_read_as_text(load_side_files, caplog):
    features = load_side_files(item_features="item;price\n7;1.5\nNA;1,200.25\n").side.item_features
    assert list(features["price"]) == ["1.5", "1,200.25"]
    assert "line 3: '1,200.25' is not a number" in caplog.text
